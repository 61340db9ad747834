#!/bin/sh
# shellcheck disable=SC2154,SC2045,SC1083,SC2012
dlbox_add() {
    eval "dlbox_now=\${$1:-}"
    [ ! -d "$2" ] || case ":$dlbox_now:" in ":$2:"*) ;; *) export "$1=$2${dlbox_now:+:$dlbox_now}" ;; esac
}
if [ -d "$dlbox_state/cudnn" ]; then CUDNN_PATH=$dlbox_state/cudnn; dlbox_add CPATH "$CUDNN_PATH/include"; fi
# The stubs are for the linker alone. At run time they would hide the driver.
dlbox_add LIBRARY_PATH "$CUDA_HOME/lib64/stubs"
for dlbox_folder in "$CUDA_HOME/lib64" "$CUDNN_PATH/lib64"; do
    dlbox_add LIBRARY_PATH "$dlbox_folder"; dlbox_add LD_LIBRARY_PATH "$dlbox_folder"
done
export LDFLAGS="-L$CUDNN_PATH/lib64 -L$CUDA_HOME/lib64 -L$CUDA_HOME/lib64/stubs"
for dlbox_folder in "$CUDA_HOME/bin" /opt/dlbox/nsight/bin "$dlbox_state/env/bin"; do dlbox_add PATH "$dlbox_folder"; done
dlbox_add PYTHONPATH /opt/dlbox/nsight/python
if [ -d "$dlbox_state/env/conda-meta" ]; then export CONDA_PREFIX="$dlbox_state/env"; fi
if [ -e "$dlbox_state/env/pyvenv.cfg" ]; then export VIRTUAL_ENV="$dlbox_state/env"; fi
if [ -z "${DLBOX_NO_SECRETS:-}" ] && [ -d "$dlbox_state/secrets" ]; then
    for dlbox_name in $(ls "$dlbox_state/secrets"); do
        export "$dlbox_name=$(cat "$dlbox_state/secrets/$dlbox_name")"
    done
fi
unset -f dlbox_add; unset dlbox_state dlbox_now dlbox_folder dlbox_name
