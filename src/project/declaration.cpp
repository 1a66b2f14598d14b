#include "project/declaration.hpp"

#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "project/declaration_search.hpp"
#include "project/project_files.hpp"

namespace rrun {
namespace {

constexpr std::size_t kMostDeclarationFiles = 1000;

// Of an array, or the values of a table.
std::vector<Toml> items_of(Toml node) {
  std::vector<Toml> items;
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) items.emplace_back(item);
  } else if (const toml::table* table = node.as_table()) {
    for (const auto& item : *table) items.emplace_back(item.second);
  }
  return items;
}

std::string text_at(Toml node) { return node.value_or(std::string()); }

// With one of these a project may well use the GPU by other means.
bool names_gpu_library(std::string_view text) {
  return contains_any(text,
                      {"jax-cuda", "jax[cuda", "jaxlib", "tensorflow", "cupy", "onnxruntime-gpu", "cudf", "xgboost"});
}

bool is_cpu_index(std::string_view url) { return url.ends_with("/cpu") || url.ends_with("/cpu/"); }

class Reader {
 public:
  explicit Reader(fs::path source) : source_(std::move(source)) {}

  Declared read(const fs::path& file) {
    const std::string name = to_lower(file.filename().native());
    fs::path folder = file.parent_path();
    if (name == "uv.lock") {
      read_uv_lock(file);
      if (file == lock_of_workspace(source_)) folder = source_;
    } else if (name == "poetry.lock") {
      read_poetry(folder);
    } else if (is_one_of(name, {"pixi.lock", "pixi.toml"})) {
      read_pixi(folder);
    } else if (name == "pyproject.toml") {
      read_pyproject(folder);
    } else if (name.ends_with(".py")) {
      read_script(file);
    } else if (name.ends_with(".yml") || name.ends_with(".yaml")) {
      read_conda(file);
    } else if (name.ends_with(".txt") || name.ends_with(".in")) {
      it().kind = "requirements";
      read_requirements(file, folder = source_);
    } else {
      throw Error(fmt::format("--deps cannot tell what {} is", in_quotes(file.filename().native())),
                  "It takes uv.lock, pixi.lock, poetry.lock, pyproject.toml, a conda .yml, a requirements .txt, or a "
                  "script with a PEP 723 header.");
    }
    if (!is_one_of(it().kind, {"script", "pixi", "conda"})) read_pinned_python(folder);
    if (names_gpu_library(content_)) found_.why_only_cpu.clear();
    it().file = file.lexically_relative(source_);
    it().folder = folder.lexically_relative(source_);
    it().key = content_hash(it().kind + it().python + content_);
    return std::move(found_);
  }

 private:
  Declaration& it() { return found_.declaration; }

  // Each file that is read travels, and counts for the key.
  std::string take(const fs::path& file) {
    if (!is_a_file(file)) return {};
    if (found_.needed.size() > kMostDeclarationFiles)
      throw Error(fmt::format("the dependencies come from more than the limit of {} files", kMostDeclarationFiles),
                  "Join them.");
    add_once(found_.needed, file);
    std::string text = text_if_any(file);
    content_ += text;
    return text;
  }

  toml::table take_toml(const fs::path& file) { return parse_toml(take(file), file); }

  void read_pinned_python(const fs::path& folder) {
    for (const std::string& line : split(text_if_any(nearest_file(folder, ".python-version")), '\n')) {
      const std::string version(trim(line));
      // pyenv also takes the name of an environment, which no other machine has.
      if (version.find_first_of("0123456789") != 0 && !version.starts_with("cpython") && !version.starts_with("pypy"))
        continue;
      it().python = version.substr(0, version.find('/'));
      return;
    }
  }

  void add_path(const std::string& written, const fs::path& folder, const std::string& name = {}) {
    const fs::path path = resolve_path(written.starts_with('~') ? "./" + written : written, folder);
    if (!path_exists(path)) return;  // the installer says so, or finds it on the machine
    if (written.starts_with('/')) return add_once(found_.absolute, written);
    if (!packages_.insert(path).second) return;
    add_once(found_.needed, path);
    if (is_a_file(path)) return add_once(it().local, name.empty() ? std::string("-") : name);
    const toml::table project = take_toml(path / "pyproject.toml");
    const std::string build = text_if_any(path / "pyproject.toml") + take(path / "setup.py") + take(path / "setup.cfg");
    if (contains_any(build, {"setuptools_scm", "setuptools-scm", "use_scm_version", "hatch-vcs", "versioneer",
                             "versioningit", "dynamic-versioning", "git-versioning", "\"scm\""}))
      found_.versioned.push_back(path);
    const std::string own_name = name.empty() ? text_at(project["project"]["name"]) : name;
    add_once(it().local, is_plain(own_name, "._-") ? own_name : "-");
    add_sources(project, path);
  }

  void add_sources(const toml::table& project, const fs::path& folder) {
    for (const Toml source : items_of(project["tool"]["uv"]["sources"])) {
      for (const Toml choice : source.is_array() ? items_of(source) : std::vector{source}) {
        if (choice["path"]) add_path(text_at(choice["path"]), folder);
      }
    }
    for (const Toml needs : {project["project"]["dependencies"], project["dependencies"]}) {
      for (const Toml requirement : items_of(needs)) read_requirement(text_at(requirement), folder);
    }
    if (project["tool"]["uv"]["index"] || project["tool"]["uv"]["index-url"]) note_index(std::string());
  }

  // Only an index of torch's builds says that the project has chosen one.
  void note_index(const std::string& line) {
    if (contains_any(line.empty() ? content_ : line, {"/whl/", "+cu", "+rocm"}))
      add_once(it().has, std::string("own-index"));
  }

  void read_requirement(const std::string& line, const fs::path& folder) {
    std::string wanted(trim(line.substr(0, line.find(';'))));
    const bool is_for_all = !contains(line, ";");
    for (const std::string_view flag : {"--editable=", "--editable ", "-e"}) {
      if (wanted.starts_with(flag)) wanted = trim(wanted.substr(flag.size()));
    }
    if (const auto at = wanted.find(" @ "); at != std::string::npos) wanted = trim(wanted.substr(at + 3));
    for (const std::string_view scheme : {"file://", "file:", "${PROJECT_ROOT}/"}) {
      if (wanted.starts_with(scheme)) wanted.erase(0, scheme.size());
    }
    const bool is_path = wanted.find_first_of("./") == 0 ||
                         ((contains(wanted, "/") || wanted.ends_with(".whl")) && !contains_any(wanted, {"://", " "}));
    if (is_path) return add_path(wanted.substr(0, wanted.find_first_of("[#")), folder);
    const std::string name = to_lower(wanted.substr(0, wanted.find_first_of("=<>~![ ")));
    if (name == "torch") note_index(wanted);
    if (name == "torch" && is_for_all && contains(wanted, "+cpu")) found_.why_only_cpu = "pins " + wanted;
    if (is_for_all && (name.starts_with("pyobjc") ||
                       is_one_of(name, {"tensorflow-macos", "tensorflow-metal", "mlx-metal", "pywin32"})))
      found_.why_not_linux = fmt::format("needs {}, which is not for Linux", name);
  }

  // Paths of packages start from `folder`, and those of further lists from the list.
  void read_list_line(const std::string& whole, const fs::path& file, const fs::path& folder) {
    const std::string line(trim(whole.substr(0, whole.find(" #"))));
    const std::string option =
        line.starts_with('-') ? line.substr(0, line.starts_with("--") ? line.find_first_of("= ") : 2) : "";
    const std::string value(
        trim(line.substr(std::min(line.size(), option.size() + (option.starts_with("--") ? 1 : 0)))));
    if (is_one_of(option, {"-r", "-c", "--requirement", "--constraint"})) {
      const fs::path further = resolve_path(value.empty() ? "." : value, file.parent_path());
      if (!has(found_.needed, further)) read_requirements(further, folder);
    } else if (is_one_of(option, {"-i", "-f", "--index-url", "--extra-index-url", "--find-links"})) {
      note_index(line);
      if (is_cpu_index(value) && !contains(option, "f"))
        found_.why_only_cpu = "takes torch from an index of CPU builds";
      if (!value.empty() && !value.starts_with('/') && path_exists(folder / value))
        add_once(found_.needed, resolve_path(value, folder));
    } else if (!line.empty() && !line.starts_with('#')) {
      read_requirement(line, folder);
    }
  }

  void read_requirements(const fs::path& file, const fs::path& folder) {
    for (const std::string& line : split(take(file), '\n')) read_list_line(line, file, folder);
  }

  // A lock may hold several builds of torch, for several systems or extras.
  void judge_torch(const toml::table& lock, const char* files, const char* place) {
    Words for_linux;
    bool has_any = false;
    bool has_gpu_build = false;
    for (const Toml package : items_of(lock["package"])) {
      if (text_at(package["name"]) != "torch") continue;
      has_any = true;
      const std::vector<Toml> wheels = items_of(package[files]);
      const auto is_for_linux = [](Toml wheel) {
        return contains(text_at(wheel["url"]) + text_at(wheel["file"]) + text_at(wheel["path"]), "linux");
      };
      if (!wheels.empty() && !package["sdist"] && std::ranges::none_of(wheels, is_for_linux) &&
          std::ranges::none_of(
              wheels, [](Toml wheel) { return contains(text_at(wheel["url"]) + text_at(wheel["file"]), "-any."); }))
        continue;
      const std::string& version = for_linux.emplace_back(text_at(package["version"]));
      has_gpu_build = has_gpu_build || !(contains(version, "+cpu") || is_cpu_index(text_at(package["source"][place])));
    }
    if (has_any && for_linux.empty()) found_.why_not_linux = "has no torch for Linux";
    if (!for_linux.empty() && !has_gpu_build)
      found_.why_only_cpu = fmt::format("pins torch {}, built for CPUs only", for_linux.back());
  }

  void read_uv_packages(const toml::table& lock, const fs::path& folder) {
    for (const Toml package : items_of(lock["package"])) {
      const Toml source = package["source"];
      for (const char* kind : {"editable", "directory", "path"}) {
        if (source[kind])
          add_path(text_at(source[kind]), folder,
                   is_plain(text_at(package["name"]), "._-") ? text_at(package["name"]) : "");
      }
      if (source["virtual"]) take(resolve_path(text_at(source["virtual"]) + "/pyproject.toml", folder));
    }
    std::erase(it().local, "-");
    judge_torch(lock, "wheels", "registry");
    const std::vector<Toml> systems = items_of(lock["supported-markers"]);
    const auto leaves_out_linux = [](Toml marker) {
      const std::string text = text_at(marker);
      return contains_any(text, {"sys_platform == 'darwin'", "sys_platform == 'win32'"}) && !contains(text, "'linux'");
    };
    if (!systems.empty() && std::ranges::all_of(systems, leaves_out_linux))
      found_.why_not_linux = "is not resolved for Linux";
  }

  void read_uv_lock(const fs::path& file) {
    const fs::path folder = file.parent_path();
    if (take(folder / "pyproject.toml").empty())
      throw Error(fmt::format("there is no pyproject.toml beside {}", printable(file.native())),
                  "Put it back, or name another file with --deps.");
    take(folder / "uv.toml");
    const toml::table lock = take_toml(file);
    it().kind = "uv";
    it().python = text_at(lock["requires-python"]);
    read_uv_packages(lock, folder);
  }

  void read_script(const fs::path& file) {
    const std::optional<std::string> header = script_header(text_if_any(file));
    if (!header)
      throw Error(fmt::format("{} has no PEP 723 header", printable(file.native())),
                  "`uv add --script FILE PACKAGE` writes one.");
    found_.needed.push_back(file);
    content_ = *header;
    const toml::table table = parse_toml(*header, file.native() + " (in its header)");
    it().kind = "script";
    it().python = text_at(table["requires-python"]);
    add_sources(table, file.parent_path());
    if (!is_a_file(file.native() + ".lock")) return;
    it().has.emplace_back("lock");
    read_uv_packages(take_toml(file.native() + ".lock"), file.parent_path());
  }

  void read_pyproject(const fs::path& folder) {
    const toml::table project = take_toml(folder / "pyproject.toml");
    if (project["tool"]["pixi"]) return read_pixi(folder);
    if (project["tool"]["poetry"] && !project["project"]["dependencies"]) return read_poetry(folder);
    it().kind = "pyproject";
    it().python = text_at(project["project"]["requires-python"]);
    if (project["dependency-groups"]["dev"]) it().groups = {"dev"};
    take(folder / "uv.toml");
    add_sources(project, folder);
    if (!project["tool"]["uv"]["package"].value_or(project["build-system"] || is_a_file(folder / "setup.py"))) return;
    it().has.emplace_back("package");
    add_path(".", folder);
  }

  void read_poetry(const fs::path& folder) {
    const toml::table project = take_toml(folder / "pyproject.toml");
    const toml::table lock = take_toml(folder / "poetry.lock");
    const Toml poetry = project["tool"]["poetry"];
    it().kind = "poetry";
    it().python = standard_range(text_at(poetry["dependencies"]["python"]));
    if (it().python.empty()) it().python = text_at(project["project"]["requires-python"]);
    for (const Toml groups : {poetry["group"], project["dependency-groups"]}) {
      for (const auto& group : groups.is_table() ? *groups.as_table() : toml::table()) {
        const std::string name(group.first.str());
        if (is_plain(name, "._-") && !poetry["group"][name]["optional"].value_or(false)) add_once(it().groups, name);
      }
    }
    for (const Toml package : items_of(lock["package"])) {
      if (is_one_of(text_at(package["source"]["type"]), {"directory", "file"}))
        add_path(text_at(package["source"]["url"]), folder);
    }
    judge_torch(lock, "files", "url");
    note_index(std::string());
    // `poetry init` declares a package whether there is one or not.
    const std::string name =
        replace_all(to_lower(text_at(poetry["name"] ? poetry["name"] : project["project"]["name"])), "-", "_");
    const bool has_code = poetry["packages"] || path_exists(folder / name / ".") ||
                          path_exists(folder / "src" / name) || is_a_file(folder / (name + ".py"));
    if (name.empty() || !has_code || !poetry["package-mode"].value_or(true)) return;
    it().has.emplace_back("package");
    add_path(".", folder);
  }

  // Line by line, since its YAML would take a second to parse.
  void read_pixi(const fs::path& folder) {
    it().kind = "pixi";
    const std::string manifest =
        take(is_a_file(folder / "pixi.toml") ? folder / "pixi.toml" : folder / "pyproject.toml");
    const std::string lock = take(folder / "pixi.lock");
    if (!contains_any(lock.empty() ? manifest : lock, {"linux-64", "linux-aarch64"}))
      found_.why_not_linux = "has no platform of Linux, which `pixi workspace platform add linux-64` adds";
    bool has_gpu_build = false;
    for (const std::string& line : split(lock, '\n')) {
      if (!line.starts_with("- pypi: ") && !line.starts_with("- conda: ")) continue;
      const std::string place = line.substr(line.find(':') + 2);
      if (!contains(place, "://")) add_path(place, folder);
      const std::string name = fs::path(place).filename();
      const bool is_torch =
          (name.starts_with("pytorch-") && name.find_first_of("0123456789") == 8) || name.starts_with("torch-");
      if (!is_torch || !contains(place, "linux")) continue;
      if (contains(name, "cpu")) found_.why_only_cpu = fmt::format("pins {}, built for CPUs only", name);
      has_gpu_build = has_gpu_build || !contains(name, "cpu");
    }
    if (has_gpu_build) found_.why_only_cpu.clear();
  }

  void read_conda(const fs::path& file) {
    it().kind = "conda";
    for (const std::string& line : split(take(file), '\n')) {
      if (!trim(line).starts_with("- ")) continue;
      const std::string item = replace_all(replace_all(trim(trim(line).substr(2)), "\"", ""), "'", "");
      const std::string name = item.substr(0, item.find_first_of("=<> "));
      if (is_one_of(name, {"cpuonly", "pytorch-cpu"})) found_.why_only_cpu = "asks for " + name;
      if (is_one_of(name, {"libcxx", "vs2015_runtime", "ucrt"}) && std::ranges::count(item, '=') == 2 &&
          !contains(item, "=="))
        found_.why_not_linux = "names the builds of another system, which `conda env export --from-history` leaves out";
      read_list_line(item, file, file.parent_path());
    }
  }

  fs::path source_;
  Declared found_;
  std::string content_;
  std::set<fs::path> packages_;
};

}  // namespace

std::string standard_range(const std::string& range) {
  if (range.starts_with('^')) return ">=" + range.substr(1);  // there is no Python 4
  if (range.starts_with('~') && !range.starts_with("~="))
    return "~=" + range.substr(1) + (std::ranges::count(range, '.') < 2 ? ".0" : "");
  if (range.ends_with(".*") && range.find_first_of("0123456789") == 0) return range.substr(0, range.size() - 2);
  return range == "*" || contains(range, "|") ? "" : range;
}

Declared read_declaration(const fs::path& file, const fs::path& source) { return Reader(source).read(file); }

}  // namespace rrun
