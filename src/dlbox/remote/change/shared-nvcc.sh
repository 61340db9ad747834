#!/bin/sh
# Give a shared venv the host's toolkit that matches its PyTorch. Nothing is downloaded.
: "${venv?}"
"$DL_USER_COMMAND" nvcc --no-fetch "$venv"
