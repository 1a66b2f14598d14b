#include <cmath>
#include <fstream>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/units.hpp"
#include "metrics/journal.hpp"
#include "metrics/reader.hpp"
#include "support.hpp"

namespace rrun {
namespace {

Metrics metrics_of(const std::map<std::string, std::string>& files) {
  const TemporaryFolder results;
  for (const auto& [path, content] : files) put_file(results.path() / path, content);
  return last_values(read_curves(metric_files_in(results.path())));
}

std::string state_with_loss(int loss) {
  return fmt::format(R"({{"max_steps": 9, "stateful_callbacks": {{"Control": {{"patience": 3}}}},
    "log_history": [{{"step": 1, "epoch": 0.5, "loss": 99}}, {{"step": 2, "loss": {}}}]}})",
                     loss);
}

TEST(Metrics, TheFinalStateBeatsCheckpointsAndTheNewestOfThoseTheRest) {
  std::map<std::string, std::string> files = {{"out/checkpoint-900/trainer_state.json", state_with_loss(1)},
                                              {"out/checkpoint-1000/trainer_state.json", state_with_loss(2)}};
  EXPECT_EQ(metrics_of(files), (Metrics{{"loss", 2}}));
  files["out/trainer_state.json"] = state_with_loss(3);
  files["out/all_results.json"] = R"({"eval_f1": 0.5, "note": "text", "done": true})";
  files["metrics.json"] = R"({"loss": 7})";
  EXPECT_EQ(metrics_of(files), (Metrics{{"eval_f1", 0.5}, {"loss", 3}}));
  EXPECT_EQ(metrics_of({{"metrics.json", R"({"loss": 7})"}}), (Metrics{{"loss", 7}}));
}

TEST(Metrics, LinesAreReadAsPythonAndWindowsWriteThem) {
  const std::string lines =
      "\xef\xbb\xbf{\"first\": 1, \"loss\": 2, \"acc\": 0.5}\r\n\r\n7\r\n"
      R"({"loss": NaN, "up": Infinity, "down": -Infinity, "acc": null, "a \"NaN\" \\": 4})"
      "\r\n{\"acc\": 0.9";
  EXPECT_EQ(metrics_of({{"metrics.jsonl", lines}}), (Metrics{{"first", 1}, {"acc", 0.5}, {R"(a "NaN" \)", 4}}));
}

TEST(Metrics, GroupsAndKerassHistoryAreRead) {
  EXPECT_EQ(metrics_of({{"metrics.jsonl", R"({"step": 1, "val": {"loss": 0.5, "by_class": [1]}})"}}),
            (Metrics{{"val/loss", 0.5}}));
  EXPECT_EQ(metrics_of({{"metrics.json", R"({"loss": [2, 1], "val_loss": [3, 4], "sizes": [7]})"}}),
            (Metrics{{"loss", 1}, {"val_loss", 4}}));
}

TEST(Metrics, WhatCannotBeReadGivesNone) {
  EXPECT_EQ(last_values(read_curves(metric_files_in("/nowhere"))), Metrics());
  EXPECT_EQ(metrics_of({{"all_results.json", std::string(100000, '[')}, {"trainer_state.json/file", ""}}), Metrics());
  const TemporaryFolder folder;
  put_file(folder.path() / "private", R"({"secret": 1})");
  fs::create_symlink("private", folder.path() / "metrics.jsonl");
  EXPECT_EQ(last_values(read_curves(metric_files_in(folder.path()))), Metrics());
}

TEST(Metrics, ALongCurveIsThinnedAndKeepsItsEnds) {
  const TemporaryFolder results;
  std::string lines;
  for (int step = 1; step <= 3000; ++step)
    lines += fmt::format("{{\"step\": {0}, \"loss\": -{0}, \"m{0}\": 1}}\n", step);
  put_file(results.path() / "metrics.jsonl", lines + R"({"val_acc": 1})");
  const Curves curves = read_curves(metric_files_in(results.path()));
  EXPECT_EQ(curves.size(), 101);  // the first hundred, and one that rrun knows
  const Curve& loss = curves.at("loss");
  EXPECT_EQ(loss.axis, "step");
  EXPECT_EQ(loss.points.size(), 1144);
  const std::vector<Point> few = thinned(loss.points, 10);
  EXPECT_EQ(few.size(), 10);
  EXPECT_EQ(few.front().at, 1);
  EXPECT_NEAR(few[5].at, 1500, 50);
  EXPECT_EQ(few.back().value, -3000);
}

TEST(Metrics, TablesAreReadAsLightningKerasAndSpreadsheetsWriteThem) {
  EXPECT_EQ(metrics_of({{"logs/version_0/metrics.csv",
                         "epoch,step,train_loss,val_loss\n0,49,0.9,\n0,99,,0.8\n1,149,0.5,\n1,1"}}),
            (Metrics{{"train_loss", 0.5}, {"val_loss", 0.8}}));
  EXPECT_EQ(metrics_of({{"run1.csv",
                         "\xef\xbb\xbf"
                         "epoch;\"a;b\";loss;val_loss\r\n0;1;2;3\r\n1; 4 ;nan;NA\r\n"}}),
            (Metrics{{"a;b", 4}, {"val_loss", 3}}));
  EXPECT_EQ(metrics_of({{"training.log", "Epoch\tloss\n0\t2"}}), (Metrics{{"loss", 2}}));
}

TEST(Metrics, DataIsNotTakenForMetrics) {
  EXPECT_EQ(metrics_of({{"payments.csv", "step,amount\n1,5\n"},
                        {"train.jsonl", R"({"step": 1, "label": 1})"},
                        {"dialogs.jsonl", R"({"id": 1})"},
                        {"train.log", "epoch 1 is over, loss 2\n"},
                        {"env/pyvenv.cfg", ""},
                        {"env/lib/metrics.json", R"({"a": 1})"}}),
            Metrics());
}

TEST(Metrics, FilesOfOneNameAreToldApartByTheirFolders) {
  std::map<std::string, std::string> files;
  for (const int job : {0, 1, 2})
    files[fmt::format("multirun/today/{}/logs/metrics.json", job)] = fmt::format(R"({{"acc": {}}})", job);
  EXPECT_EQ(metrics_of(files), (Metrics{{"0/acc", 0}, {"1/acc", 1}, {"2/acc", 2}}));
  EXPECT_EQ(metrics_of({{"metrics.json", R"({"acc": 1})"}, {"fold/metrics.json", R"({"acc": 2, "f1": 3})"}}),
            (Metrics{{"acc", 1}, {"fold/acc", 2}, {"f1", 3}}));
}

std::string event(int step, const std::string& tag, float number, std::size_t padding = 0) {
  std::string message;
  {
    protozero::pbf_writer event(message);
    event.add_int64(2, step);
    event.add_string(3, std::string(padding, 'x'));
    protozero::pbf_writer summary(event, 5);
    protozero::pbf_writer value(summary, 1);
    value.add_string(1, tag);
    value.add_float(2, number);
  }
  std::string record(12, '\0');
  for (std::size_t at = 0; at < 8; ++at) record[at] = static_cast<char>(message.size() >> (8 * at));
  return record + message + "four";
}

// A job's folder, and what a client would know of it.
class Watching : public testing::Test {
 protected:
  void write(const std::string& path, const std::string& bytes) {
    put_file(work() / path, bytes);
    touch(path);
  }
  void add(const std::string& path, const std::string& bytes) {
    std::ofstream(work() / path, std::ios::app) << bytes;
    touch(path);
  }
  void begin() {
    reader_.emplace(decode_marks(encode_marks(metric_files_in(work()))));
    writer_ = {};
    std::ofstream(journal(), std::ios::app) << kJournalBegins;
  }
  // AT:VALUE for each point.
  std::string curve(const std::string& name) {
    reader_->choose(metric_files_in(work()));
    reader_->read();
    std::ofstream(journal(), std::ios::app) << writer_.news_of(reader_->sources());
    client_.catch_up();
    const auto as_text = [](const Point& point) { return fmt::format("{:g}:{}", point.at, point.value); };
    return join(each_of(client_.curves()[name].points, as_text), " ");
  }
  [[nodiscard]] fs::path journal() const { return folder_.path() / "journal"; }

 private:
  [[nodiscard]] fs::path work() const { return folder_.path() / "work"; }
  void touch(const std::string& path) { fs::last_write_time(work() / path, time_ += std::chrono::seconds(1)); }

  TemporaryFolder folder_;
  fs::file_time_type time_ = fs::file_time_type::clock::now();
  std::optional<MetricReader> reader_;
  JournalWriter writer_;
  JournalReader client_{journal()};
};

TEST_F(Watching, AFileIsReadAsItGrowsWhereverItIsCut) {
  const std::map<std::string, std::string> files = {
      {"events.out.tfevents.1", event(1, "a", 0.9F) + event(2, "a", 0.25F)},
      {"metrics.csv", "step,b\n1,0.9\n2,0.25\n"},
      {"metrics.jsonl", "{\"step\": 1, \"c\": 0.9}\n{\"step\": 2, \"c\": 0.25}"}};
  begin();
  char name = 'a';
  for (const auto& [path, bytes] : files) {
    write(path, "");
    for (const char byte : bytes) {
      EXPECT_TRUE(is_one_of(curve({name}), {"", "1:0.9"})) << path;
      add(path, {byte});
    }
    EXPECT_EQ(curve({name++}), "1:0.9 2:0.25");
  }
}

TEST_F(Watching, OnlyWhatTheJobWritesCounts) {
  write("old/events.out.tfevents.1", event(1, "a", 1));
  write("metrics.csv", "step,b\n1,1\n");
  write("metrics.jsonl", "{\"c\": 1}\n");
  write("metrics.json", R"({"d": 1})");
  begin();
  EXPECT_EQ(curve("a") + curve("b") + curve("c") + curve("d"), "");
  add("metrics.csv", "2,5\n");
  write("metrics.jsonl", "{\"c\": 1}\n");  // the same again, as with a fixed seed
  EXPECT_EQ(curve("b"), "2:5");
  EXPECT_EQ(curve("c"), "1:1");
}

TEST_F(Watching, AFileThatIsWrittenAnewIsNotToldTwice) {
  begin();
  write("metrics.csv", "step,a\n1,1\n2,2\n");
  EXPECT_EQ(curve("a"), "1:1 2:2");
  write("metrics.csv", "step,b,a\n1,,1\n2,,2\n3,7,3\n");  // Lightning has met a new name
  EXPECT_EQ(curve("a"), "1:1 2:2 3:3");
  write("metrics.csv", "step,a\n1,9\n");
  EXPECT_EQ(curve("a") + curve("b"), "1:9");
  for (const int epoch : {1, 2}) {
    write("metrics.json", fmt::format(R"({{"epoch": {0}, "c": {0}}})", epoch));
    curve("c");
  }
  write("metrics.json", R"({"epoch": 3, "c")");
  EXPECT_EQ(curve("c"), "1:1 2:2");
}

TEST_F(Watching, ALaterAttemptGoesOnFromItsCheckpoint) {
  begin();
  write("version_0/metrics.csv", "step,a\n1,1\n2,2\n3,3\n");
  curve("a");
  std::ofstream(journal(), std::ios::app) << R"({"file": "torn)";
  begin();
  write("version_1/metrics.csv", "step,a\n3,30\n4,40\n");
  EXPECT_EQ(curve("a"), "1:1 2:2 3:30 4:40");
}

TEST_F(Watching, TransformersHasOneNameForAMetricAndItsEventsAreAheadOfItsState) {
  begin();
  write("out/checkpoint-2/trainer_state.json", state_with_loss(5));
  std::string events = event(2, "image", 0, 3 * kMiB) + event(2, "train/loss", 5) + event(3, "train/loss", 4);
  for (const char* tag : {"train/epoch", "train/grad_norm", "train/learning_rate"}) events += event(3, tag, 1);
  write("out/runs/today/events.out.tfevents.1", events);
  EXPECT_EQ(curve("loss"), "2:5 3:4");
  EXPECT_EQ(curve("train/loss") + curve("image") + curve("epoch"), "");
}

TEST_F(Watching, AMillionPointsMakeAShortJournal) {
  begin();
  write("metrics.csv", "step,loss\n");
  for (int part = 0; part < 10; ++part) {
    std::string rows;
    for (int step = 1; step <= 100'000; ++step) rows += fmt::format("{},1\n", part * 100'000 + step);
    add("metrics.csv", rows);
    EXPECT_TRUE(curve("loss").ends_with(fmt::format(" {:g}:1", (part + 1) * 100'000.0)));
  }
  EXPECT_LT(fs::file_size(journal()), 64 * kKiB);
}

}  // namespace
}  // namespace rrun
