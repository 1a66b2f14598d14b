# Adds to `target` a source that defines report_template() of src/cli/report/report_data.hpp: the page with its styles and
# scripts inside. They are put together when the project is configured, which a change to any of them sets off.
function(rrun_embed_report target)
  set(page ${PROJECT_SOURCE_DIR}/src/cli/report)
  set(library ${PROJECT_SOURCE_DIR}/third_party/chart.js)
  set(script_files ${page}/elements.js ${page}/charts.js ${page}/timeline.js ${page}/comparison.js
    ${page}/differences.js ${page}/page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
    ${page}/page.html ${page}/page.css ${script_files} ${library}/chart.min.js ${library}/LICENSE)

  file(READ ${page}/page.css STYLE)
  file(READ ${library}/LICENSE licence)
  file(READ ${library}/chart.min.js charts)
  set(SCRIPT "\n/* Chart.js\n${licence}*/\n${charts}\n")
  foreach(file IN LISTS script_files)
    file(READ ${file} text)
    string(APPEND SCRIPT "${text}")
  endforeach()

  set(DATA "@DATA@")
  file(READ ${page}/page.html template)
  string(CONFIGURE "${template}" html @ONLY)

  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_report.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "cli/report/report_data.hpp"

std::string_view rrun::cli::report_template() { return R"rrun_page(@html@)rrun_page"; }
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
