# cmake -D RULES=FILE -D ROOT=FOLDER -P CheckLayers.cmake: fails on an include that RULES does not allow, and on EC2's
# words outside its own folders.
cmake_minimum_required(VERSION 3.25)
include(${RULES})

set(word "(^|[^A-Za-z])(aws|Aws|AWS|ec2|Ec2|EC2|ami|AMI)([^a-z]|$)")
set(may_know_ec2
  "(^|/)ec2/"
  "^target/built_in/"
  "^(store|http)/"                         # the AWS CLI and its signatures serve any target
  "^accel/(neuron_and_amd|tool_output)|^target/kube/devices" # AWS makes Neuron
  "^(ledger/(record_codec|hashed_form)|wire/messages_codec|cli/views/run_fields)" # keys that were released
  "^((request/.*|target/shared)_options|cli/(command_table|help|manual)|cli/views/starter_file)") # help
list(JOIN may_know_ec2 "|" may_know_ec2)

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/*.?pp)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH layer)
  if(NOT DEFINED allowed_in_${layer})
    message(SEND_ERROR "src/${layer} is no layer: add it to src/CMakeLists.txt")
    continue()
  endif()

  file(STRINGS ${ROOT}/${file} includes REGEX "^#include \"")
  foreach(line IN LISTS includes)
    string(REGEX REPLACE "^#include \"(.*)/[^/]*$" "\\1" used "${line}")
    if(NOT used IN_LIST allowed_in_${layer})
      message(SEND_ERROR "src/${file}: ${line}: ${layer} may not use ${used}")
    endif()
  endforeach()

  if(NOT file MATCHES "${may_know_ec2}")
    file(STRINGS ${ROOT}/${file} lines REGEX "${word}")
    list(FILTER lines EXCLUDE REGEX "^#include")
    if(lines)
      message(SEND_ERROR "src/${file} speaks of EC2, where it should ask `Traits` or the backend: ${lines}")
    endif()
  endif()
endforeach()
