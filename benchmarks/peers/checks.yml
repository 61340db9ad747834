# What a converged dl_box confirms on the host of inventory.py, as an Ansible playbook. It gathers no facts, and
# gives one task as much as one module call can do.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - {name: Cards and links, changed_when: false, shell: "grep -s . /sys/bus/pci/devices/*/vendor /sys/bus/pci/devices/*/device /sys/bus/pci/devices/*/*_link_*"}
    - {name: BIOS and OS, changed_when: false, shell: "cat /sys/class/dmi/id/* /etc/os-release"}
    - {name: nvidia-smi, changed_when: false, failed_when: false, command: nvidia-smi -q -x}
    - {name: Xid errors, changed_when: false, failed_when: false, shell: "dmesg | grep NVRM"}
    - {name: Jobs on a GPU, changed_when: false, failed_when: false, shell: "find /proc/[0-9]*/fd -maxdepth 1 -lname '/dev/nvidia*'"}
    - {name: Free disk, changed_when: false, command: df /usr /opt /boot}
    - {name: dpkg is whole, changed_when: false, command: dpkg --audit}
    - {name: Components, copy: {src: files/dlbox-components.sources, dest: /etc/apt/sources.list.d/, mode: "644"}}
    - {name: Packages, apt: {name: [nvidia-driver, nvidia-kernel-dkms, nvidia-smi, linux-headers-amd64, nvidia-cuda-toolkit, python3-venv]}}
    - {name: Pin, copy: {src: files/dlbox-driver, dest: /etc/apt/preferences.d/, mode: "644"}}
    - {name: Module, changed_when: false, shell: "modinfo /lib/modules/*/updates/dkms/nvidia-current.ko*"}
    - {name: Blacklist, copy: {src: files/dlbox-blacklist.conf, dest: /etc/modprobe.d/, mode: "644"}}
    - {name: Initramfs is newer, changed_when: false, shell: "test /boot/initrd.img-* -nt /etc/modprobe.d/dlbox-blacklist.conf"}
    - {name: Toolkit is whole, changed_when: false, shell: "grep CUDA_VERSION /usr/local/cuda/include/cuda.h; find /usr/local/cuda/ -maxdepth 2 -xtype l"}
    - {name: Default toolkit, file: {path: /usr/local/cuda, src: /usr/local/cuda-12.4, state: link, follow: false}}
    - {name: cuDNN's version and links, changed_when: false, shell: "grep CUDNN_M /usr/local/cuda/include/cudnn_version.h; readlink /usr/local/cuda/*/*cudnn*"}
    - {name: Loader, copy: {src: files/cuda.conf, dest: /etc/ld.so.conf.d/, mode: "644"}}
    - {name: Login shells, copy: {src: files/dlbox-cuda.sh, dest: /etc/profile.d/, mode: "644"}}
    - {name: Loader's cache and stubs, changed_when: false, shell: "ldconfig -p | grep -E 'libcud|stubs'"}
    - {name: Venv, changed_when: false, shell: "realpath -e /opt/dlbox/tensorflow/bin/python; ls -d /opt/dlbox/tensorflow/lib/*/site-packages/*.dist-info"}
    - {name: Launcher, copy: {src: files/tensorflow-python, dest: /usr/local/bin/, mode: "755"}}
    - {name: Last benchmark, find: {paths: /var/lib/dlbox/benchmarks}}
