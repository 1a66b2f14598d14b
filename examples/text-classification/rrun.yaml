name: text-classification
command: [python3, train.py]
# Installs only in a container, where the folder is at /rrun/work. Elsewhere your own Python is used as it is.
# On Gaudi, RRUN_VENDOR_PACKAGES is the release of optimum-habana that fits the image.
setup: |
  if [ "$PWD" = /rrun/work ]; then
    PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet --requirement requirements.txt $RRUN_VENDOR_PACKAGES
  fi
# What later nodes brought back with `--results .`. A resumed run gives every node the first one's checkpoints.
exclude: [/node-*/]
