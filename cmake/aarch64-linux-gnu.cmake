# Toolchain file for the agent of 64-bit Arm hosts. Its headers are the build machine's, which suit any architecture.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
