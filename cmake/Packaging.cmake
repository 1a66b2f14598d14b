# What `cmake --install` and the .deb hold (component system), and what the wheel holds beside its Python (wheel).
if(NOT TARGET rrun)
  return()
endif()

install(TARGETS rrun RUNTIME DESTINATION rrun/bin COMPONENT wheel EXCLUDE_FROM_ALL)

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME system)
set(RRUN_INSTALL_PYTHONDIR lib/python3/dist-packages CACHE STRING "Where the Python packages go; empty for nowhere")

install(TARGETS rrun RUNTIME COMPONENT system)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES third_party/chart.js/LICENSE TYPE DOC RENAME copyright.chart.js)
# Of the libraries that are part of the program, where the system keeps them as Debian does.
foreach(library libc6 libcli11 libfmt libhowardhinnant-date libprotozero libpugixml libsqlite3 libtomlplusplus libutf8proc
    libxxhash libyaml-cpp libzstd nlohmann-json3)
  set(notice /usr/share/doc/${library}-dev/copyright)
  install(FILES ${notice} TYPE DOC RENAME copyright.${library} OPTIONAL)
  install(FILES ${notice} DESTINATION rrun/licenses RENAME ${library} OPTIONAL COMPONENT wheel EXCLUDE_FROM_ALL)
endforeach()
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN "*.md" PATTERN "*.png")
if(RRUN_INSTALL_PYTHONDIR)
  install(DIRECTORY python/ DESTINATION ${RRUN_INSTALL_PYTHONDIR} PATTERN __pycache__ EXCLUDE)
endif()

# Installs as `path` what the program prints for the remaining arguments, so that the two cannot disagree.
function(rrun_install_output path)
  cmake_path(GET path FILENAME name)
  cmake_path(GET path PARENT_PATH folder)
  list(JOIN ARGN " " arguments)
  if(name MATCHES "\\.gz$")
    string(APPEND arguments " COMMAND gzip -9n")
  endif()
  set(file ${PROJECT_BINARY_DIR}/printed/${name})
  install(CODE "
    file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/printed\")
    execute_process(COMMAND \"$<TARGET_FILE:rrun>\" ${arguments} OUTPUT_FILE \"${file}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${file} DESTINATION ${folder})
endfunction()

# Debian's zsh looks in a folder of its own under /usr, and like any zsh in site-functions under /usr/local.
set(RRUN_INSTALL_ZSHDIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions CACHE STRING "Where the completion for zsh goes")
rrun_install_output(${CMAKE_INSTALL_MANDIR}/man1/rrun.1.gz manual)
rrun_install_output(${CMAKE_INSTALL_DATADIR}/bash-completion/completions/rrun completion bash)
rrun_install_output(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d/rrun.fish completion fish)
rrun_install_output(${RRUN_INSTALL_ZSHDIR}/_rrun completion zsh)
rrun_install_output(${CMAKE_INSTALL_DATADIR}/rrun/rrun.schema.json schema)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} system /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The rrun developers")
set(CPACK_PACKAGE_DESCRIPTION "\
rrun sends a folder to an EC2 instance or an SSH host, runs a command there,
streams its output, brings its results back and leaves nothing running.
This package also holds the Python packages rrun and rm_runner.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, git, libcurl4 (>= 7.86), openssh-client")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "awscli, python3 (>= 3.9)")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
