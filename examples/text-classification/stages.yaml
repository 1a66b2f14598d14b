# The job of rrun.yaml in three stages, so that the GPU is paid for only while it trains:
#   rrun launch -f stages.yaml --params preset=emotion
# Flags apply to every stage: with `--on local` all three run on this computer.
name: text-classification
setup: |
  if [ "$PWD" = /rrun/work ]; then
    PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet --requirement requirements.txt $RRUN_VENDOR_PACKAGES
  fi
stages:
  - name: tokenise
    on: c6i.xlarge
    command: [python3, train.py, --stage, tokenise]
  - name: train
    on: g5.xlarge
    command: [python3, train.py, --stage, train]
    output: ["output/*/model/*", "output/*/trainer_state.json"] # no checkpoints, which the next stage would be sent
  - name: evaluate
    on: c6i.4xlarge
    command: [python3, train.py, --stage, evaluate]
