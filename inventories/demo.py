"""The hosts of `make demo`, which starts them. Debian 13 has all that their plans need."""

lab = (["@sandbox/demo-titan", "@sandbox/demo-ada", "@sandbox/demo-clash"], {"dlbox_cuda_repo": False})
