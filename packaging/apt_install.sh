#!/bin/sh
# Installs Debian's or Ubuntu's packages with no questions: apt_install.sh PACKAGE...
set -eu
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
