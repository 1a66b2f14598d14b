#include <fcntl.h>

#include "cli/commands/commands.hpp"
#include "cli/report/report_data.hpp"
#include "cli/report/report_page.hpp"

namespace rrun::cli {
namespace {

// In JSON a `<` can only be inside a string. Escaped, no text of a job can end the element that holds the data.
std::string report_html(const std::string& data) {
  return replace_all(report_template(), "@DATA@", replace_all(data, "<", "\\u003c"));
}

// Not among the results, where it would pass for a file that the job wrote, nor where the next launch would send it.
fs::path default_report_path(const RunRecord& run) {
  const fs::path folder = fs::path(run.job.results).parent_path();
  const bool ignores_itself = folder.filename() == "rrun-results" && fs::is_directory(folder);
  return (ignores_itself ? folder : fs::current_path()) / fmt::format("report-{}.html", run.id);
}

}  // namespace

int report_command(Context& context) {
  const RunView view = RunView::of(context.ledger(), context.named_run().id);
  const std::string out = context.invocation().value("--out");
  if (context.wants_json() && out == "-") throw Error("--json and --out - would both use stdout", "Leave one out.");
  const std::string data = report_data(context.ledger(), view);
  if (out == "-") {
    print(report_html(data));
  } else if (!out.empty() || !context.wants_json()) {
    const fs::path path = out.empty() ? default_report_path(view.run) : resolve_path(out, ".");
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file) throw_errno("write", path.native());
    write_all(file.get(), report_html(data), path.native());
    if (!context.wants_json()) print(path.native() + "\n");
  }
  if (context.wants_json()) print(data + "\n");
  return 0;
}

}  // namespace rrun::cli
