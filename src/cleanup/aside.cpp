#include "cleanup/aside.hpp"

#include <set>

#include "base/files.hpp"
#include "ledger/nodes.hpp"
#include "series/series_plan.hpp"
#include "sync/results_folder.hpp"

namespace rrun {

std::vector<fs::path> aside_folders(Ledger& ledger, const RunRecord& run) {
  std::set<fs::path> folders;
  const auto look = [&](const std::string& results, const std::string& id) {
    if (const fs::path folder = aside_folder(results, id); !results.empty() && path_exists(folder))
      folders.insert(folder);
  };
  for (const std::string& id : run.is_series() ? ledger.ids_in_series(run.id) : ledger.node_ids(run.id))
    look(ledger.run(id).job.results, id);
  if (run.kind == RunKind::kPipeline) {  // which itself puts the results of a cached stage in place
    for_each_member(ledger, run.id, [&](const Member& stage) {
      for (int node = 0; node < stage.job.nodes; ++node) look(results_of_node(stage.job.results, node), run.id);
    });
  }
  return {folders.begin(), folders.end()};
}

void remove_aside_folder(const fs::path& folder) {
  if (!remove_tree(folder))
    throw Error(fmt::format("cannot delete {}", printable(folder.native())), "Check its owner and permissions.");
  const std::vector<fs::path> rest(fs::directory_iterator(folder.parent_path()), {});
  if (rest.size() == 1 && rest.front().filename() == ".gitignore") remove_tree(folder.parent_path());
}

}  // namespace rrun
