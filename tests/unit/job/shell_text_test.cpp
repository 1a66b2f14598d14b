// A sweep's values and a job's params stay text, as dash and bash themselves show.

#include <random>

#include "base/process.hpp"
#include "base/text.hpp"
#include "job/command.hpp"
#include "job/payload.hpp"
#include "request/job_file.hpp"
#include "request/placeholders.hpp"
#include "request/request.hpp"
#include "request/series.hpp"
#include "support.hpp"

namespace rrun {
namespace {

constexpr const char* kRefusal = "would not stay text";
constexpr const char* kAwkward = "a  b; echo RAN * $HOME `x` '\"\\ #)}";

// All that it prints, and its status unless that is 0.
std::string printed_by(const Words& command) {
  const Finished run = run_to_end({command}, 60s);
  return run.output + run.errors + (run.ok() ? "" : fmt::format("(status {})", run.status));
}

std::string script_with(std::string_view script, const std::string& value) {
  return fill_placeholders(script, {{"v", value}}, Reading::kScript);
}

Settings settings_of_command(const Words& command) {
  Settings settings;
  for (const std::string& word : command) settings.push_back({"command", word, "the command"});
  return settings;
}

Job trial_of(Settings settings, const std::string& value) {
  settings.push_back({"matrix", "v+=" + value, "--matrix"});
  return build_series(settings, "/project").value_or(SeriesRequest()).members.at(0).job;
}

// Random scripts that print {v} and nothing else.
class ScriptMaker {
 public:
  explicit ScriptMaker(unsigned seed) : random_(seed) {}

  // Whether the script has a part in which a value may be refused.
  bool is_doubtful = false;

  std::string command(int depth) {
    if (depth == 0) return "printf %s " + word(0);
    const std::string name = fmt::format("E{}", depth);
    const std::string inner = command(depth - 1);
    switch (random_() % 16) {
      case 0: return fmt::format("( {}\n)", inner);
      case 1: return fmt::format("case a in b) ;; a) {}\n;; esac", inner);
      case 2: return fmt::format("case a in (a) {}\nesac", inner);
      case 3: return fmt::format("# it's {{v}} \" (\n{}", inner);
      case 4: return fmt::format("if true; then {}\nfi", inner);
      case 5: return fmt::format(R"(: a#b \' "'" $((1 << 2)) '"' ${{#u}} $$ 2>&1; {})", inner);
      case 6:
        return fmt::format(": <<{0} <<-'{0}x'\nit's \\\n{0}\n{0}\n\t\" {{v}}x\n\t{0}x\n{1}", name, doubtful(inner));
      case 7: return fmt::format("printf %s \"$(cat <<{0}\n{1}\n{0}\n)\"", name, expanding(depth - 1));
      case 8: return doubtful(fmt::format("printf %s \"$(cat <<'{0}'\n{{v}}\n{0}\n)\"", name));
      case 9: return fmt::format(R"(x={}; printf %s "$x")", word(depth - 1));
      case 10: return fmt::format(R"(env -i sh -ec 'printf %s "$1"' sh {})", word(depth - 1));
      case 11: return fmt::format("f{0}() {{ {1}\n}}; f{0}", depth, inner);
      case 12:
        return doubtful(fmt::format("{} {}", random_() % 2 == 0 ? "eval" : "timeout 9 bash -e -c", shell_quote(inner)));
      default: return "printf \\\n%s " + word(depth);
    }
  }

 private:
  std::string word(int depth) {
    switch (random_() % (depth == 0 ? 3 : 7)) {
      case 0: return "{v}";
      case 1: return "'{v}'";
      case 2: return R"("$u"{v}'')";
      case 3: return fmt::format("${{u:-{}}}", word(depth - 1));
      default: return fmt::format("\"{}\"", expanding(depth - 1));
    }
  }

  // For double quotes and here-documents.
  std::string expanding(int depth) {
    switch (random_() % (depth == 0 ? 2 : 7)) {
      case 0: return "{v}";
      case 1: return "$u{v}";
      case 2: return doubtful(fmt::format("${{u:-{}}}", expanding(depth - 1)));
      case 3: return doubtful(fmt::format("`{}\n`", command(depth - 1)));
      default: return fmt::format("$({}\n)", command(depth - 1));
    }
  }

  std::string doubtful(std::string text) {
    is_doubtful = true;
    return text;
  }

  std::mt19937 random_;
};

TEST(ShellText, AValueArrivesOrIsRefusedInGeneratedScripts) {
  const Words values = {kAwkward, "", "one\n\ttwo", "E1 ", "-n", "é~{a,b}!"};
  int arrived = 0;
  for (unsigned seed = 0; seed < 240; ++seed) {
    ScriptMaker maker(seed);
    const std::string script = maker.command(1 + static_cast<int>(seed % 4));
    const std::string& value = values[seed / 4 % values.size()];
    std::string filled;
    if (fails_with(kRefusal, [&] { filled = script_with(script, value); })) {
      EXPECT_TRUE(maker.is_doubtful) << script;
      continue;
    }
    for (const char* shell : {"dash", "bash"}) {
      // Backticks in backticks, for one, make no script.
      if (printed_by({shell, "-c", replace_all(script, "{v}", "./x")}) != "./x") continue;
      EXPECT_EQ(printed_by({shell, "-c", filled}), value) << shell << " -c " << filled;
      ++arrived;
    }
  }
  EXPECT_GT(arrived, 330);
}

TEST(ShellText, AValueArrivesInEveryOrdinaryPlace) {
  for (const char* script :
       {R"s(printf %s "$(printf %s {v})")s", R"(printf %s "`printf %s {v}`")", R"(printf %s "${u:-{v}}")",
        R"(u={v}; printf %s "${u#{v}}" "${u+{v}}")", "cat <<E | tr -d '\\n'\n{v}\nE", "cat <<'E' | tr -d '\\n'\n{v}\nE",
        "cat <<-E | tr -d '\\n'\n\t${u:-{v}}\n\tE", R"(set -- eval {v}; printf %s "$2")"}) {
    for (const char* shell : {"dash", "bash"})
      EXPECT_EQ(printed_by({shell, "-c", script_with(script, kAwkward)}), kAwkward) << shell << ": " << script;
  }
  for (const char* script : {R"(a=(1 {v}); printf %s "${a[1]}")", "cat <<<{v} | tr -d '\\n'", "cat <(printf %s {v})",
                             R"(: $'it\'s'; (( 1 << 2 )); printf %s {v})"}) {
    EXPECT_EQ(printed_by({"bash", "-c", script_with(script, kAwkward)}), kAwkward) << script;
  }
}

TEST(ShellText, APlainValueIsPastedUnlessItWouldJoinItsNeighbour) {
  EXPECT_EQ(script_with(R"(bash -c "x --lr {v} $(({v} + 1)) ${v}")", "3"), R"(bash -c "x --lr 3 $((3 + 1)) ${v}")");
  EXPECT_EQ(printed_by({"sh", "-c", script_with("x=a; echo $x{v}; echo {v}>&1", "2")}), "a2\n2\n");
  EXPECT_EQ(printed_by({"sh", "-c", script_with("cat <<E\n{v}\n{v}\nE", "E")}), "E\nE\n");
}

TEST(ShellText, AValueIsRefusedWhereItWouldBeReadAsCode) {
  for (const char* script : {"echo $(({v} + 1))",
                             "(( x = {v} ))",
                             "echo ${x:{v}}",
                             "echo ${x[{v}]}",
                             "let x={v}",
                             "echo \\{v}",
                             "echo $'{v}'",
                             "eval echo {v}",
                             "trap 'echo {v}' EXIT",
                             "cd x && A=1 sudo -u me bash -lc 'echo {v}'",
                             R"("$SHELL" -c "echo {v}")",
                             "$(command -v sh) -c 'echo {v}'",
                             "ssh host echo {v}",
                             "su me -c 'echo {v}'",
                             "nice flock file -c 'echo {v}'",
                             "sudo -i echo {v}",
                             "env -S 'echo {v}'",
                             "bash <<E\necho {v}\nE",
                             "sh <<<'echo {v}'",
                             "cat <<{v}\nx\n",
                             "echo `echo \\\\ {v}`",
                             R"(echo "${x:-'{v}'}")"}) {
    EXPECT_TRUE(fails_with(kRefusal, [&] { script_with(script, "a b"); })) << script;
  }
  for (const char* value : {"E", "a\nE\nid", "\tE"})
    EXPECT_TRUE(fails_with(kRefusal, [&] { script_with("cat <<-'E'\n{v}\nE", value); })) << value;
  EXPECT_EQ(error_of([] {
              trial_of(settings_of_command({"ssh", "host", "echo", "{v}"}), "a b");
            }),
            "the command: {v} is 'a b', which would not stay text in a line that a further shell reads | Pass it in a "
            "variable: add --env 'VALUE={v}', and write \"$VALUE\" there.");
}

TEST(ShellText, NestingWithoutEndIsNotFollowed) {
  for (const char* opener : {"$(", "(", "${x:-", "\"$(", "$((", "cat <<E\n$("}) {
    std::string script;
    for (int level = 0; level < 10'000; ++level) script += opener;
    EXPECT_TRUE(fails_with(kRefusal, [&] { script_with(script + " {v}", "a b"); })) << opener;
  }
}

TEST(ShellText, EverySpellingOfAShellIsKnown) {
  for (const char* start :
       {"sh -c", "/bin/dash -ec", "bash -ce", "bash -e -c", "bash -c -e", "bash -c --", "bash -euo pipefail -c",
        "bash +o posix -O extglob -c", "bash --noprofile --rcfile x -c", "env A=1 sh -c", "env -i /bin/sh -c",
        "timeout -s KILL 9 nice -n 1 bash -c", R"(sh -c 'exec "$@"' sh sh -c)"}) {
    Words command = shell_split(start);
    append(command, {R"(printf '%s|%s' {v} "$1")", "name", "{v}"});
    EXPECT_EQ(printed_by(trial_of(settings_of_command(command), kAwkward).command), fmt::format("{0}|{0}", kAwkward))
        << start;
  }
}

TEST(ShellText, OtherWordsGetTheValueAsItIs) {
  for (const char* start : {"python -c", "bash run.sh -c", "python x.py eval", "python x.py --by ssh", "sudo python -s",
                            "flock file python -c"}) {
    Words command = shell_split(start);
    command.emplace_back("{v}");
    EXPECT_EQ(trial_of(settings_of_command(command), kAwkward).command.back(), kAwkward) << start;
  }
}

TEST(ShellText, AValueStaysOneArgumentOfDocker) {
  const Job job =
      trial_of(parse_job_file(R"({command: x, image: y, runtime_args: "-e {v} -e 'A={v}'"})", "-", "/"), "a 'b");
  EXPECT_EQ(shell_split(job.runtime_args.value_or("")), (Words{"-e", "a 'b", "-e", "A=a 'b"}));
}

TEST(ShellText, ALauncherIsSeenBehindAnyShellButNotInText) {
  EXPECT_EQ(launcher_in({.command = {"bash", "-e", "-c", "cd x && mpirun y"}}), "mpirun");
  EXPECT_EQ(launcher_in({.script = "A=1 sh -c 'exec torchrun y'"}), "torchrun");
  EXPECT_EQ(launcher_in({.script = script_with("python x.py {v} # or; mpirun", "ZeRO (deepspeed 2)")}), "");
}

TEST(ShellText, ParamsReachTheLastCommand) {
  for (const char* script : {"echo a", "echo a  # it's the main step\n\n# done\n", "true\necho a;", "echo a &\n",
                             "echo \\\n a \\\n", "echo a <<E\n$(true)\nE\n", "echo a 2>\"$(echo /dev/null)\"",
                             "echo \"$(echo a # b\n)\"", "if true; then :; fi; X=1 echo a"}) {
    const Job job{.script = script, .params = {"lr=3 #"}};
    EXPECT_TRUE(can_take_params(job)) << script;
    const Words waits_for_all_output = {"sh", "-c", R"("$@" | cat)", "sh"};  // also for that of `echo a &`
    EXPECT_EQ(printed_by(waits_for_all_output + resolve_payload(job, {}).command), "a --lr 3 #\n") << script;
  }
}

TEST(ShellText, ParamsThatWouldBeLostAreRefused) {
  const auto settings_with = [](const std::string& command) {
    return parse_job_file("params: {lr: 1}\ncommand: " + command, "rrun.yaml", "/");
  };
  for (const char* command : {"for i in 1; do x; done", "(x) >log", "'{ x; }'", "x; A=$(y)", "'# x'", "bash -c 'x'",
                              "[sh, -ec, x]", R"([sh, -c, 'x "$@"'])"}) {
    EXPECT_TRUE(fails_with("rrun.yaml:1: params would reach no program", [&] {
      build_request(settings_with(command), "/project");
    })) << command;
  }
  EXPECT_EQ(printed_by(command_with_params(build_request(settings_with(R"([sh, -c, 'echo "$@"', sh])"), "/p").job)),
            "--lr 1\n");
  Settings overridden = settings_with("x");
  for (const Setting& word : settings_of_command({"sh", "-c", "nvidia-smi"})) overridden.push_back(word);
  EXPECT_EQ(build_request(overridden, "/project").warnings,
            Words{"rrun.yaml:1: params is not used: it would follow the LINE of sh -c LINE"});
}

}  // namespace
}  // namespace rrun
