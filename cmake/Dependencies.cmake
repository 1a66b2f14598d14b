find_package(Threads REQUIRED)

# The agent is one static file, so all that it uses is headers or a static library.
find_package(nlohmann_json 3.11 REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_STATIC_LIBRARY libzstd.a REQUIRED)

add_library(base_libraries INTERFACE)
target_include_directories(base_libraries SYSTEM INTERFACE ${FMT_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(base_libraries INTERFACE nlohmann_json::nlohmann_json Threads::Threads)
add_library(zstd INTERFACE)
target_include_directories(zstd SYSTEM INTERFACE ${ZSTD_INCLUDE_DIR})
target_link_libraries(zstd INTERFACE ${ZSTD_STATIC_LIBRARY})

# A library that the client loads, and that is part of a program with the property RRUN_STATIC.
function(rrun_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  set(archive ${${name}_LIBRARY})
  if(NOT RRUN_CLIENT_ONLY)
    find_library(${name}_STATIC_LIBRARY lib${name}.a REQUIRED)
    set(archive ${${name}_STATIC_LIBRARY})
  endif()
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(${name} INTERFACE $<IF:$<BOOL:$<TARGET_PROPERTY:RRUN_STATIC>>,${archive},${${name}_LIBRARY}>)
endfunction()

if(NOT RRUN_AGENT_ONLY)
  find_package(CLI11 REQUIRED)
  find_package(CURL 7.86 REQUIRED) # earlier releases sign headers wrongly
  find_package(date REQUIRED)
  find_package(Iconv REQUIRED)
  rrun_library(pugixml pugixml.hpp)
  rrun_library(sqlite3 sqlite3.h)
  rrun_library(utf8proc utf8proc.h)
  rrun_library(yaml-cpp yaml-cpp/yaml.h)
  # As headers only, which spares every command the loading of one more library.
  find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
  add_library(tomlplusplus INTERFACE)
  target_include_directories(tomlplusplus SYSTEM INTERFACE ${TOMLPLUSPLUS_INCLUDE_DIR})
endif()
