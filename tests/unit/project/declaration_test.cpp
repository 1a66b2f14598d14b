#include "project/declaration.hpp"
#include "project/declaration_search.hpp"
#include "project/project_plan.hpp"
#include "support.hpp"

namespace rrun {
namespace {

class Declarations : public testing::Test {
 protected:
  void write(const std::string& path, const std::string& text) { put_file(folder_ / path, text); }
  Declared read(const std::string& name, const std::string& text) {
    write(name, text);
    return read_declaration(folder_ / name, folder_);
  }
  std::string found() { return find_declaration({.command = {"python", "train.py"}, .source = folder_}).filename(); }
  Words needed_by(const Declared& declared) {
    return each_of(declared.needed, [this](const fs::path& path) { return path.lexically_relative(folder_).native(); });
  }

 private:
  TemporaryFolder top_;
  fs::path folder_ = top_.path() / "project";
};

std::string locked_torch(const std::string& version, const std::string& system) {
  return fmt::format("[[package]]\nname = 'torch'\nversion = '{0}'\nwheels = [{{ url = 'torch-{0}-cp312-{1}.whl' }}]\n",
                     version, system);
}

TEST_F(Declarations, AreFoundInTheOrderOfTheManual) {
  write("train.py", "");
  write("pyproject.toml", "[tool.ruff]\n");
  EXPECT_EQ(found(), "");
  for (const char* name :
       {"requirements.txt", "pyproject.toml", "environment.yml", "poetry.lock", "pixi.lock", "uv.lock"}) {
    write(name, "[project]\ndependencies = ['a']\n");
    EXPECT_EQ(found(), name);
  }
  write("train.py", "#!/usr/bin/env python\r\n# /// script\r\n# dependencies = []\r\n# ///\r\n");
  EXPECT_EQ(found(), "train.py");
}

TEST_F(Declarations, AListNeedsItsIncludesAndLocalPackagesAndTheirsToo) {
  write("more/base.txt", "-c ../pins.txt\n-r ../requirements.txt\n");
  write("pins.txt", "");
  write("../lib/pyproject.toml", "[project]\nname = 'lib'\n[tool.uv.sources]\ncore = { path = '../core' }\n");
  write("../core/setup.py", "setup(use_scm_version=True)");
  const Declared declared =
      read("requirements.txt", "--requirement=more/base.txt # all\n-e ../lib[train]\ngit+https://example.com/a.git\n");
  EXPECT_EQ(needed_by(declared), (Words{"requirements.txt", "more/base.txt", "pins.txt", "../lib",
                                        "../lib/pyproject.toml", "../core", "../core/setup.py"}));
  EXPECT_EQ(declared.declaration.local, (Words{"lib", "-"}));
  ASSERT_EQ(declared.versioned.size(), 1);
  EXPECT_EQ(declared.versioned[0].filename(), "core");
}

TEST_F(Declarations, TheKeyFollowsWhatIsInstalledAndNothingElse) {
  const std::string header = "# /// script\n# dependencies = ['a']\n# ///\n";
  const std::string key = read("train.py", header + "print(1)").declaration.key;
  EXPECT_EQ(read("other.py", header + "print(2)").declaration.key, key);
  EXPECT_NE(read("train.py", replace_all(header, "'a'", "'b'")).declaration.key, key);
}

TEST_F(Declarations, ThePythonIsThePinnedOneUnlessThatNamesAnEnvironment) {
  const std::string project = "[project]\nrequires-python = '>=3.10'\n";
  write(".python-version", "my-env\n");
  EXPECT_EQ(read("pyproject.toml", project).declaration.python, ">=3.10");
  write(".python-version", "# ours\n3.12.4/envs/ml\n");
  EXPECT_EQ(read("pyproject.toml", project).declaration.python, "3.12.4");
  EXPECT_EQ(each_of(Words{"^3.10", "~3.10", "3.11.*", ">=3.9,<3.13", "*"}, standard_range),
            (Words{">=3.10", "~=3.10.0", "3.11", ">=3.9,<3.13", ""}));
}

TEST_F(Declarations, ALockIsForCpusOnlyIfItHasNoOtherTorchForLinux) {
  write("pyproject.toml", "[project]\n");
  const std::string for_mac = locked_torch("2.9", "macosx_11_0_arm64");
  const std::string for_cpus = locked_torch("2.9+cpu", "manylinux_2_28_x86_64");
  EXPECT_EQ(read("uv.lock", for_mac + for_cpus).why_only_cpu, "pins torch 2.9+cpu, built for CPUs only");
  EXPECT_EQ(read("uv.lock", for_cpus + locked_torch("2.9+cu128", "manylinux_2_28_x86_64")).why_only_cpu, "");
  EXPECT_EQ(read("uv.lock", for_cpus + "[[package]]\nname = 'jax-cuda12-plugin'\n").why_only_cpu, "");
  EXPECT_EQ(read("uv.lock", for_mac).why_not_linux, "has no torch for Linux");
  EXPECT_EQ(read("uv.lock", for_mac + for_cpus).why_not_linux, "");
}

TEST_F(Declarations, OtherKindsAreJudgedToo) {
  EXPECT_NE(read("requirements.txt", "torch==2.9.1+cpu\n").why_only_cpu, "");
  EXPECT_EQ(read("requirements.txt", "torch==2.9.1+cpu ; sys_platform == 'darwin'\n").why_only_cpu, "");
  EXPECT_NE(read("requirements.txt", "pyobjc-core==11.0\n").why_not_linux, "");
  EXPECT_NE(read("environment.yml", "dependencies:\n  - pytorch\n  - cpuonly\n").why_only_cpu, "");
  EXPECT_NE(read("environment.yml", "dependencies:\n  - libcxx=14.0.6=h848a8c0_0\n").why_not_linux, "");
  EXPECT_NE(read("pixi.lock", "platforms:\n- name: osx-arm64\n").why_not_linux, "");
  EXPECT_NE(read("pixi.lock", "- conda: https://example.com/linux-64/pytorch-2.9.1-cpu_mkl_py312.conda\n").why_only_cpu,
            "");
}

TEST_F(Declarations, WhatWouldCrashTheParserIsRefused) {
  EXPECT_THROW(read("pyproject.toml", "[=]"), Error);
  EXPECT_THROW(read("pyproject.toml", join(Words(200'000, "a"), ".") + " = 1"), Error);
}

TEST(Dockerfiles, ABaseImageIsTakenOnlyIfItIsPlain) {
  EXPECT_EQ(first_base_image("# syntax=x\n\nfrom\tpython:3.12  AS build\nFROM other"), "python:3.12");
  for (const char* text : {"ARG V\nFROM python:$V", "FROM scratch", "FROM --platform=linux/amd64 python", ""})
    EXPECT_EQ(first_base_image(text), "") << text;
}

}  // namespace
}  // namespace rrun
