"""What dlbox keeps on the controller: its folders, atomic writes, and downloads for the whole fleet."""
