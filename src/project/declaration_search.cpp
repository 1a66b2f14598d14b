#include "project/declaration_search.hpp"

#include "base/environment.hpp"
#include "base/files.hpp"
#include "job/shell_outline.hpp"
#include "project/project_files.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

fs::path script_with_header(const Job& job) {
  Words words = job.command;
  for (const Words& command : outline_of(job.script).commands) append(words, command);
  const auto script = std::ranges::find_if(words, [](const std::string& word) { return word.ends_with(".py"); });
  const fs::path file = script == words.end() ? fs::path() : (fs::path(job.source) / *script).lexically_normal();
  const bool is_sent = !file.empty() && !script->starts_with('/') && is_a_file(file);
  return is_sent && script_header(normalise_text(read_if_any(file, kLargestDeclaration))) ? file : fs::path();
}

}  // namespace

fs::path find_declaration(const Job& job) {
  const fs::path folder = job.source;
  if (folder.empty()) return {};
  if (fs::path script = script_with_header(job); !script.empty()) return script;
  if (fs::path lock = is_a_file(folder / "uv.lock") ? folder / "uv.lock" : lock_of_workspace(folder); !lock.empty())
    return lock;
  for (const char* name : {"pixi.lock", "poetry.lock", "environment.yml", "environment.yaml", "pixi.toml"}) {
    if (is_a_file(folder / name)) return folder / name;
  }
  // Many a pyproject.toml holds only the settings of a linter.
  const std::string project = "\n" + text_if_any(folder / "pyproject.toml");
  const bool has_list = is_a_file(folder / "requirements.txt");
  const bool names_some = contains_any(project, {"\ndependencies", "[tool.poetry.dependencies", "[tool.pixi"}) &&
                          !contains(project, "\ndependencies = []");
  if (names_some || (!has_list && contains(project, "[project]"))) return folder / "pyproject.toml";
  return has_list ? folder / "requirements.txt" : fs::path();
}

std::optional<std::string> script_header(std::string_view script) {
  std::optional<std::string> header;
  std::optional<std::string> open;
  for (const std::string& line : contains(script, "# /// script") ? split(script, '\n') : Words()) {
    if (!open) {
      if (line == "# /// script") open.emplace();
    } else if (line != "#" && !line.starts_with("# ")) {
      break;
    } else {
      if (line == "# ///") header = open;
      *open += line.substr(std::min<std::size_t>(line.size(), 2)) + "\n";
    }
  }
  return header;
}

fs::path nearest_file(fs::path folder, const char* name) {
  for (; !is_a_file(folder / name); folder = folder.parent_path()) {
    if (path_exists(folder / ".git") || folder == folder.parent_path() || folder.parent_path() == home_folder())
      return {};
  }
  return folder / name;
}

fs::path lock_of_workspace(const fs::path& folder) {
  const fs::path lock = is_a_file(folder / "pyproject.toml") ? nearest_file(folder, "uv.lock") : fs::path();
  if (lock.empty() || !contains(text_if_any(lock.parent_path() / "pyproject.toml"), "workspace")) return {};
  return contains(text_if_any(lock), fmt::format("= \"{}\" }}", folder.lexically_relative(lock.parent_path()).native()))
             ? lock
             : fs::path();
}

}  // namespace rrun
