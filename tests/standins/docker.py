"""Docker's and the container toolkit's repositories. No engine can run in a sandbox, so files in /run act its part."""

from standins.build import Deb

CLIENT = r"""#!/bin/sh
[ "$1" = --config ] && shift 2
images=/run/images; mkdir -p $images; for last; do :; done; image=$images/$(echo "$last" | tr /: __)
case "$1 $2" in
    info*) if grep -qs '"nvidia"' /run/daemon.json; then echo '{"nvidia":{}}'; else echo '{"runc":{}}'; fi ;;
    ps*) cat /run/containers 2>/dev/null || true ;;
    login*) mkdir -p /root/.docker
        auth=$(printf %s "$3:$(cat)" | base64 -w0)
        printf '{"auths": {"%s": {"auth": "%s"}}}' "$last" "$auth" >/root/.docker/config.json ;;
    build*) echo "$*" | sed -E 's/.*dlbox.inputs=(\w+) --tag (\S+).*/\1 \2/' | {
        read -r label tag; echo "$label" >"$images/$(echo "$tag" | tr /: __)"; } ;;
    'image inspect') cat "$image" ;;
    'image pull') echo '[{"Id": "1"}]' >"$image" ;;
    *) exit 1 ;;
esac
"""
SYSTEMCTL = "#!/bin/sh\ncp /etc/docker/daemon.json /run/daemon.json; echo $1 >>/run/restarts\n"
TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)


def serve(mirror):
    """The settings that lead to them."""
    engine = [
        Deb(name, f"5:{version}-1~ubuntu.24.04~noble", files, component="stable")
        for version in ("27.3.1", "28.0.0")
        for name, files in (
            ("docker-ce", {"/usr/local/sbin/systemctl": SYSTEMCTL}),
            ("docker-ce-cli", {"/usr/bin/docker": CLIENT}),
        )
    ]
    mirror.archive("docker/linux/ubuntu", "noble", engine, ["stable"])
    debs = [Deb(name, f"{version}-1") for name in TOOLKIT for version in ("1.17.4", "1.20.2")]
    mirror.flat("containers/stable/deb/amd64", "unused", debs, mirror.distro_key, "NVIDIA CORPORATION")
    for path in ("docker/linux/ubuntu/gpg", "containers/gpgkey"):
        mirror.put(path, mirror.distro_key.armoured)
    return {
        "docker_mirror": f"{mirror.url}/docker",
        "container_toolkit_mirror": f"{mirror.url}/containers",
        "container_key_fingerprint": mirror.distro_key.fingerprint,
    }
