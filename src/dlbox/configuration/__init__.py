"""The contents that apt's and the loader's files should have. Nothing here touches a host."""
