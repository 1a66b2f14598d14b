name: mnist
command: [python3, train.py]
# Installs only in a container, where the folder is at /rrun/work. Elsewhere your own Python is used as it is.
setup: |
  if [ "$PWD" = /rrun/work ]; then
    PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet --requirement requirements.txt
  fi
