// How rrun and a dev machine's job get JupyterLab going.
#pragma once

namespace rrun::jupyter {

inline constexpr const char* kPortVariable = "RRUN_JUPYTER_PORT";
inline constexpr const char* kTokenVariable = "JUPYTER_TOKEN";
inline constexpr const char* kAtOnceVariable = "RRUN_JUPYTER_AT_ONCE";
inline constexpr const char* kRequestFile = ".start-jupyter";  // in $RRUN_SCRATCH, to start it later

inline constexpr const char* kInstall = R"sh(
PATH=$PATH:$HOME/.local/bin
if ! command -v jupyter-lab >/dev/null; then
  echo "rrun: installing JupyterLab" >&2
  PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet jupyterlab >&2 || exit
fi
)sh";

}  // namespace rrun::jupyter
