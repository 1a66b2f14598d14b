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
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(protozero INTERFACE)
target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
add_library(zstd INTERFACE)
target_include_directories(zstd SYSTEM INTERFACE ${ZSTD_INCLUDE_DIR})
target_link_libraries(zstd INTERFACE ${ZSTD_STATIC_LIBRARY})

# The controller is static, so its libraries are there as archives. With them the client starts a millisecond sooner.
# One that is LOADED is an archive only for a program with the property RRUN_STATIC.
function(rrun_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  set(linked ${${name}_LIBRARY})
  if(NOT RRUN_CLIENT_ONLY)
    find_library(${name}_STATIC_LIBRARY lib${name}.a REQUIRED)
    set(linked ${${name}_STATIC_LIBRARY})
    if(ARGN STREQUAL "LOADED")
      set(linked $<IF:$<BOOL:$<TARGET_PROPERTY:RRUN_STATIC>>,${linked},${${name}_LIBRARY}>)
    endif()
  endif()
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
  target_link_libraries(${name} INTERFACE ${linked})
endfunction()

if(NOT RRUN_AGENT_ONLY)
  find_package(CLI11 REQUIRED)
  find_package(CURL 7.86 REQUIRED) # earlier releases sign headers wrongly
  add_library(libcurl INTERFACE)
  target_include_directories(libcurl SYSTEM INTERFACE ${CURL_INCLUDE_DIRS})
  target_link_libraries(libcurl INTERFACE ${CMAKE_DL_LIBS})
  # The system's own is loaded at the first request. Any other has to be linked, so that it is found.
  cmake_path(GET CURL_LIBRARIES PARENT_PATH curl_folder)
  if(APPLE OR RRUN_LINK_LIBCURL OR NOT curl_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    target_link_libraries(libcurl INTERFACE $<$<NOT:$<BOOL:${APPLE}>>:-Wl,--no-as-needed> CURL::libcurl)
  endif()
  find_package(date REQUIRED)
  find_package(Iconv REQUIRED)
  rrun_library(pugixml pugixml.hpp)
  rrun_library(sqlite3 sqlite3.h LOADED) # for the system's fixes; the crash tests also stand in front of it
  rrun_library(utf8proc utf8proc.h)
  rrun_library(yaml-cpp yaml-cpp/yaml.h)
  # As headers only, which spares every command the loading of one more library.
  find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
  add_library(tomlplusplus INTERFACE)
  target_include_directories(tomlplusplus SYSTEM INTERFACE ${TOMLPLUSPLUS_INCLUDE_DIR})
endif()
