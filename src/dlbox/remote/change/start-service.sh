#!/bin/sh
# Have a service start at each boot, and if asked, start it now.
: "${service?}" "${now?}"
watch "/etc/systemd/system/multi-user.target.wants/$service.service"
systemctl enable --no-reload ${now:+--now} "$service"
