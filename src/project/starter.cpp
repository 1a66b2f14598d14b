#include "project/starter.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "project/declaration_search.hpp"
#include "project/project_files.hpp"
#include "project/python_script.hpp"
#include "text/text_file.hpp"

namespace rrun {
namespace {

constexpr std::ptrdiff_t kDeepestScript = 3;
constexpr std::size_t kMostScriptsRead = 200;
constexpr std::size_t kMostOtherScripts = 4;
constexpr int kNoTellingName = 4;

std::string code_of(const fs::path& file) { return normalise_text(read_if_any(file, 4 * kMiB)); }

// Lower is likelier.
int rank_of_name(const std::string& name) {
  const std::string lower = replace_all(replace_all(to_lower(name), "-", "_"), "fine_tune", "finetune");
  const Words words = split(lower, '_');
  const auto has_any = [&](const Words& some) { return std::ranges::find_first_of(words, some) != words.end(); };
  const bool trains = has_any({"train", "finetune", "pretrain", "sft"});
  if (trains && words.size() == 1) return 0;
  if (trains && !has_any({"util", "utils", "config", "test", "split", "data", "set", "plot", "delete", "clean"}))
    return 1;
  if (is_one_of(lower, {"main", "run", "__main__"})) return 2;
  return is_one_of(lower, {"trainer", "training", "run_training", "fit"}) ? 3 : kNoTellingName;
}

bool may_be_the_script(const Entry& entry, const Words& environments) {
  const std::string& path = entry.path;
  const std::string name(name_of(path));
  const auto is_aside = [&](const std::string& part) {
    return part.starts_with('.') || has(environments, part) ||
           is_one_of(part, {"test", "tests", "doc", "docs", "build", "third_party", "node_modules", "wandb"});
  };
  return !entry.is_folder() && (name.ends_with(".py") || name.ends_with(".sh")) &&
         std::ranges::count(path, '/') <= kDeepestScript &&
         std::ranges::none_of(split(parent_of(path), '/'), is_aside) && !name.starts_with("test_") &&
         !is_one_of(name, {"setup.py", "conftest.py", "noxfile.py", "__init__.py"});
}

int rank_of_path(const std::string& path) { return rank_of_name(fs::path(path).stem()); }

// The likeliest first, without the modules that only define things.
Words scripts_in(const fs::path& folder, const Manifest& files, const Words& environments) {
  Words paths;
  for (const Entry& entry : files) {
    if (may_be_the_script(entry, environments)) paths.push_back(entry.path);
  }
  std::ranges::stable_sort(paths, {}, [](const std::string& path) {
    return std::tuple(rank_of_path(path), std::ranges::count(path, '/'), path.ends_with(".sh"));
  });
  paths.resize(std::min(paths.size(), kMostScriptsRead));
  Words imported;
  Words running;
  for (const std::string& path : paths) {
    const PythonScript script = read_python_script(path.ends_with(".sh") ? "" : code_of(folder / path));
    append(imported, script.imports);
    if (script.runs) running.push_back(path);
  }
  return those_of(paths, [&](const std::string& path) {
    return has(running, path) ||
           (rank_of_path(path) < kNoTellingName && !has(imported, fs::path(path).stem().native()));
  });
}

// A pixi task or a console script whose name says that it trains; with `takes_any`, also the only one.
Words declared_command(const fs::path& folder, bool takes_any) {
  const toml::table project = parse_toml(text_if_any(folder / "pyproject.toml"), "pyproject.toml");
  const toml::table pixi = parse_toml(text_if_any(folder / "pixi.toml"), "pixi.toml");
  const bool is_installed = project["tool"]["uv"]["package"].value_or(static_cast<bool>(project["build-system"]));
  const std::vector<std::pair<Toml, Words>> places = {{pixi["tasks"], {"pixi", "run"}},
                                                      {project["tool"]["pixi"]["tasks"], {"pixi", "run"}},
                                                      {is_installed ? project["project"]["scripts"] : Toml(), {}},
                                                      {project["tool"]["poetry"]["scripts"], {}}};
  for (const auto& [place, runner] : places) {
    Words names;
    if (const toml::table* table = place.as_table()) {
      for (const auto& item : *table) names.emplace_back(item.first.str());
    }
    const auto best = std::ranges::min_element(names, {}, rank_of_name);
    if (best != names.end() && (rank_of_name(*best) <= 1 || (takes_any && names.size() == 1 && runner.empty())))
      return runner + Words{*best};
  }
  return {};
}

Words command_for(const std::string& path, const PythonScript& script) {
  const std::string word = path.starts_with('-') ? "./" + path : path;
  if (path.ends_with(".sh")) return {"bash", word};
  const bool is_package = name_of(path) == "__main__.py" && contains(path, "/");
  if (!is_package && !script.imports_relatively) return {"python3", word};
  const std::string module = is_package ? std::string(parent_of(path)) : path.substr(0, path.size() - 3);
  const bool is_below_src = module.starts_with("src/") && (is_package || std::ranges::count(module, '/') > 1);
  return {"python3", "-m", replace_all(module.substr(is_below_src ? 4 : 0), "/", ".")};
}

// Python looks only beside the script, or with -m in the current folder, and an editor often hides that.
std::string python_path_for(const fs::path& folder, const Words& command, const std::string& path, Words imports) {
  const bool is_module = command.size() > 2 && command[1] == "-m";
  if (is_module) imports.push_back(split(command[2], '.').front());
  const auto is_in = [&](const std::string& place, const std::string& name) {
    return is_a_file(folder / place / (name + ".py")) ||
           std::ranges::any_of(items_in(folder / place / name),
                               [](const fs::path& item) { return item.extension() == ".py"; });
  };
  Words places;
  for (const std::string& name : imports) {
    if (!is_plain(name, "_") || is_in(is_module ? "." : std::string(parent_of(path)), name)) continue;
    for (const std::string place : {".", "src"}) {
      if (is_in(place, name)) add_once(places, place);
    }
  }
  return join(places, ":");
}

void choose_command(Starter& starter, const fs::path& folder, const Manifest& files) {
  Words scripts = scripts_in(folder, files, starter.environments);
  const bool is_clear = !scripts.empty() && rank_of_path(scripts.front()) < kNoTellingName;
  const bool has_notebooks =
      std::ranges::any_of(files, [](const Entry& entry) { return entry.path.ends_with(".ipynb"); });
  starter.command = declared_command(folder, !is_clear);
  if (starter.command.empty() && (is_clear || (!scripts.empty() && !has_notebooks))) {
    starter.command = command_for(scripts.front(), read_python_script(code_of(folder / scripts.front())));
    starter.is_guess = !is_clear;
    scripts.erase(scripts.begin());
  }
  scripts.resize(std::min(scripts.size(), kMostOtherScripts));
  starter.other_scripts = scripts;
}

void choose_deps(Starter& starter, const fs::path& folder, const std::string& script) {
  fs::path file = find_declaration({.command = starter.command, .source = folder});
  starter.finds_deps_itself = !file.empty();
  if (file.empty()) file = find_declaration({.source = folder / parent_of(script)});
  for (const char* name :
       {"requirements/train.txt", "requirements/base.txt", "conda.yaml", "conda.yml", "env.yaml", "env.yml"}) {
    const bool is_a_list = contains(name, ".txt") || contains(text_if_any(folder / name), "dependencies:");
    if (file.empty() && is_a_file(folder / name) && is_a_list) file = folder / name;
  }
  if (!file.empty()) starter.deps = file.lexically_relative(folder);
  starter.has_dockerfile = is_a_file(folder / "Dockerfile");
}

// The top-level folders of data that git ignores, as a whole or in part.
Words ignored_data(const fs::path& folder, const Selection& files) {
  Words names;
  for (const std::string& path : files.folders_left_out + files.files_left_out) {
    const std::string top = path.substr(0, path.find('/'));
    const bool is_litter = name_of(path).starts_with('.') || name_of(path) == "__pycache__";
    if (is_one_of(to_lower(top), {"data", "dataset", "datasets"}) && !is_litter && !has(names, top) &&
        !items_in(folder / top).empty())
      names.push_back(top);
  }
  return names;
}

// The Python file that `command` runs. Empty if it runs none of the folder's.
std::string script_of(const Words& command, const fs::path& folder) {
  const std::string module = command.size() > 2 && command[1] == "-m" ? replace_all(command[2], ".", "/") : "";
  const Words places = {module + ".py", "src/" + module + ".py", module + "/__main__.py",
                        "src/" + module + "/__main__.py"};
  for (const std::string& word : module.empty() ? command : places) {
    if (word.ends_with(".py") && is_a_file(folder / word)) return word;
  }
  return {};
}

}  // namespace

Starter suggest_job(const fs::path& folder, const Selection& files, const Words& command) {
  Starter starter{.command = command};
  for (const Entry& entry : files.manifest) {
    if (name_of(entry.path) == "pyvenv.cfg" && contains(entry.path, "/"))
      starter.environments.emplace_back(parent_of(entry.path));
  }
  starter.ignored_data = ignored_data(folder, files);
  if (command.empty()) choose_command(starter, folder, files.manifest);
  const std::string path = script_of(starter.command, folder);
  choose_deps(starter, folder, path);
  if (path.empty()) return starter;
  const PythonScript script = read_python_script(code_of(folder / path));
  if (command.empty()) starter.missing_arguments = script.required_arguments;
  starter.needs_launcher = script.needs_ranks && starter.command.front().starts_with("python");
  starter.uses_hydra = script.uses_hydra;
  starter.loads_env_file = script.uses_dotenv && is_a_file(folder / ".env");
  starter.python_path = python_path_for(folder, starter.command, path, script.imports);
  return starter;
}

}  // namespace rrun
