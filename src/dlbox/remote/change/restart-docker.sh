#!/bin/sh
# Restart Docker, which has no running container.
systemctl restart docker
