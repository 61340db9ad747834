"""The engine as a pyinfra operation, and pyinfra's hosts as the engine's connections."""

import gc

# pyinfra has just made some hundred thousand objects that last for good. Unless they are set aside, Python goes
# through all of them again and again while dlbox is imported, and once more at the end.
gc.freeze()
