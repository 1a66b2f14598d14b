#include "agent/slurm/submission.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/files/folder_pool.hpp"
#include "agent/files/results.hpp"
#include "agent/slurm/apptainer.hpp"
#include "agent/slurm/job_files.hpp"
#include "agent/slurm/scheduler.hpp"
#include "agent/slurm/verdict.hpp"
#include "agent/state/block.hpp"
#include "agent/state/run_state.hpp"
#include "base/files.hpp"
#include "wire/channel.hpp"

namespace rrun::agent::slurm {
namespace {

void record_number(const JobFolder& lead, const std::string& number) {
  const Words companions = words_in(lead.companions());
  const JobFolder series = lead.neighbour(companions.at(0));
  if (!companions[0].empty()) {
    write_file_atomically(series.job_number_of(lead.run_id()), number);
    write_file_atomically(series.last_job_number(), number);
  }
  // The lead's is the last, since it stands for all.
  for (auto id = companions.rbegin(); id + 1 != companions.rend(); ++id) {
    const JobFolder folder = lead.neighbour(*id);
    Ticket ticket = folder.ticket();
    ticket.number = number;
    ticket.written_at = now();
    if (ticket.attempt > 0) folder.save(ticket);
  }
}

// By the job itself, which may have come and gone.
std::string number_from_node(const JobFolder& lead) {
  const std::string id = lead.progress().job_id;
  return id.substr(0, id.find('_'));
}

class Submission {
 public:
  Submission(const RunFolder& lead, wire::Submit request, std::vector<wire::Enlist> runs)
      : lead_(lead), series_(lead_.neighbour(request.series)), request_(std::move(request)), runs_(std::move(runs)) {
    const auto is_id = [](const wire::Enlist& run) { return is_plain(run.run_id, ""); };
    if (runs_.empty() || runs_.front().run_id != lead.run_id() || !std::ranges::all_of(runs_, is_id) ||
        !(request_.series.empty() || is_plain(request_.series, "")))
      throw Error("the agent was sent a job that is not whole");
  }

  void carry_out(std::uint64_t connection) {
    const Sealed sealed = seal(runs_.front().start);
    write_orders(sealed.pad);
    const std::string script = batch_script(own_executable(), lead_.home(), request_.nodes, ids_, sealed.text);
    Finished said;
    for (int tries = 0; tries < 3; ++tries) {
      for (std::size_t at = ids_.size(); at-- > 0;) write_ticket(at);
      // A newer connection counts itself before it looks for a ticket, so one of the two sees the other.
      if (RunStateFile(lead_).read().connection != connection) {
        remove_tree(lead_.ticket_file());
        throw wire::LinkLost("superseded");
      }
      said = call_sbatch(script);
      const std::string last = last_lines(said.output, 1);
      if (const std::string number = last.substr(0, last.find(';')); said.ok() && parse_number(number))
        return record_number(lead_, number);
      if (is_refusal(said.errors)) break;
      settle_submission(lead_);
      if (lead_.ticket().attempt > 0) return;
    }
    for (const std::string& id : ids_) remove_tree(lead_.neighbour(id).ticket_file());
    const std::string why = replace_all(last_lines(said.errors, 4), "sbatch: error: ", "");
    if (!is_refusal(said.errors)) throw Error("Slurm does not take the job: " + why, "Try again later.");
    throw Error("Slurm refuses the job: " + why,
                contains(why, "job array") ? "The site's MaxArraySize is below the number of trials. Split the sweep."
                : contains(why, " option") ? "Check --slurm-arg."
                                           : request_.cure);
  }

 private:
  [[nodiscard]] bool is_array() const { return runs_.size() > static_cast<std::size_t>(request_.nodes); }
  [[nodiscard]] int index_of(std::size_t at) const { return static_cast<int>(at) / request_.nodes; }
  [[nodiscard]] const JobFolder& log_folder() const { return is_array() ? series_ : lead_; }
  [[nodiscard]] std::string log_name(const std::string& index) const {
    return is_array() ? fmt::format("{}-{}.log", name_, index) : lead_.slurm_log().filename().native();
  }

  void write_ticket(std::size_t at) const {
    lead_.neighbour(ids_[at]).save(
        Ticket{attempt_, name_, is_array() ? std::optional(index_of(at)) : std::nullopt, "", now()});
  }

  // The inputs and the environment stay for as long as this folder does.
  void hold_what_is_shared(const RunFolder& user) const {
    const wire::Start& start = runs_.front().start;
    FolderPool::hold_for(user, start.environment);
    for (const auto& input : start.inputs) FolderPool::hold_for(user, input.second);
  }

  // The jobs of an array make their own copies as they start, so that a thousand do not fill the quota at once.
  void write_orders(const std::string& pad) {
    Order order{.submit = request_, .first_tree = lead_.tree(), .pad = pad};
    if (!runs_.front().start.image.empty()) order.apptainer = require_apptainer();
    if (!request_.series.empty()) make_private_folder(series_.endings());
    if (is_array()) {
      const RunFolder pattern{series_.root / ("template-" + lead_.run_id())};
      copy_folder(lead_, pattern, {});
      order.template_folder = pattern.root;
      hold_what_is_shared(series_);
    }
    for (std::size_t at = runs_.size(); at-- > 0;) {  // the lead's folder gets its overlays once it has been copied
      const wire::Enlist& run = runs_[at];
      const JobFolder folder = lead_.neighbour(run.run_id);
      make_private_folder(folder.control_folder().parent_path());
      if (at > 0) RunStateFile(folder).update([&](RunState& state) { state.terms = run.terms; });
      RunStateFile(folder).update([&](RunState& state) { state.role = run.start.role; });
      if (at > 0 && !is_array()) copy_folder(lead_, folder, {});
      if (at > 0 && !is_array()) hold_what_is_shared(folder);
      Order own = order;
      if (at == 0) own.template_folder.clear();
      own.start = apart_from(runs_.front().start, run.start);
      folder.save(own);
      ready_for_node(folder, run.start);
      link_log(log_folder().root / log_name(std::to_string(index_of(at))), folder.slurm_log());
    }
    write_file_atomically(lead_.companions(), join(Words{request_.series} + ids_, {"\0", 1}));
  }

  // A hard link, so that it outlasts the folder of another node.
  static void link_log(const fs::path& log, const fs::path& link) {
    open_file(log, O_WRONLY | O_CREAT);
    if (log != link && !path_exists(link) && ::link(log.c_str(), link.c_str()) != 0) fs::create_symlink(log, link);
  }

  [[nodiscard]] Words dependencies() const {
    Words needs;
    if (!request_.after.empty() && !path_exists(series_.results_of(request_.after.back().front())))
      needs.push_back("afterok:" + read_file(series_.job_number_of(request_.after.back().front()), kKiB));
    // Several arrays of one sweep keep to its limit by going in turn.
    if (const auto last = request_.most_at_once > 0 ? try_read_file(series_.last_job_number(), kKiB) : std::nullopt)
      needs.push_back("afterany:" + *last);
    return needs;
  }

  [[nodiscard]] Words arguments() const {
    const std::string log = replace_all(log_folder().root.native(), "%", "%%") + "/" + log_name("%a");
    Words all = {"sbatch",          "--parsable",     "--job-name=" + name_, "--chdir=" + log_folder().root.native(),
                 "--output=" + log, "--error=" + log, "--open-mode=append"};
    if (is_array()) {
      all.push_back(fmt::format("--array=0-{}{}", index_of(runs_.size() - 1),
                                request_.most_at_once > 0 ? fmt::format("%{}", request_.most_at_once) : ""));
    }
    Words needs = dependencies();
    for (const std::string& argument : request_.arguments) {
      const Assignment given = split_assignment(argument);
      (given.name == "--dependency" ? needs : all)
          .push_back(given.name == "--dependency" ? given.value.value_or("") : argument);
    }
    return needs.empty() ? all : all + Words{"--kill-on-invalid-dep=yes", "--dependency=" + join(needs, ",")};
  }

  // The ticket is kept fresh meanwhile, for another connection that waits to hear.
  [[nodiscard]] Finished call_sbatch(const std::string& script) const {
    Command command = slurm_command(arguments());
    std::erase_if(*command.environment, [&](const auto& variable) {
      return has(runs_.front().start.secret_names, variable.first) ||
             is_one_of(variable.first, {"SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_CLUSTERS", "SBATCH_EXPORT"}) ||
             has(runs_.front().start.notify.urls, variable.second);
    });
    const Fd input(::memfd_create("script", MFD_CLOEXEC));
    write_all(input.get(), script, "the job's script");
    ::lseek(input.get(), 0, SEEK_SET);
    Instant next_sign_at = now() + 1s;
    const auto stay_fresh = [&] {
      if (now() < next_sign_at) return;
      next_sign_at = now() + 1s;
      write_ticket(0);
    };
    return run_to_end(command, 10min, stay_fresh, input.get());
  }

  JobFolder lead_;
  JobFolder series_;
  wire::Submit request_;
  std::vector<wire::Enlist> runs_;
  Words ids_ = each_of(runs_, &wire::Enlist::run_id);
  int attempt_ = RunStateFile(lead_).read().attempt;
  std::string name_ = "rrun-" + lead_.run_id() + (attempt_ > 1 ? "-" + std::to_string(attempt_) : "");
};

}  // namespace

bool is_refusal(std::string_view errors) {
  return contains(errors, "sbatch: ") &&
         !contains_any(to_lower(errors),
                       {"timed out", "unable to contact", "zero bytes", "unexpected message", "connection",
                        "communication", "no answer within", "message receive", "message send"});
}

// Only a step gets the notice of a preemption, so the agent is one. The trap keeps the shell, and with it the job,
// until the agent has left.
std::string batch_script(const fs::path& agent, const fs::path& home, int nodes, const Words& runs,
                         const std::string& sealed) {
  return fmt::format(R"sh(#!/bin/sh
trap : TERM
echo '{}' >&2
srun --ntasks={nodes} --ntasks-per-node=1 --whole --overlap --kill-on-bad-exit=0 --wait=0 --cpu-bind=none --mpi=none \
  --export=ALL --chdir=/ {} <<END
{}
END
)sh",
                     kTryBegins, shell_join(Words{agent, "node", home, std::to_string(nodes)} + runs), sealed,
                     fmt::arg("nodes", nodes));
}

void submit(const RunFolder& lead, const wire::Submit& request, std::vector<wire::Enlist> runs,
            std::uint64_t connection) {
  const JobFolder folder(lead);
  settle_submission(folder);
  if (folder.ticket().attempt != RunStateFile(lead).read().attempt)
    Submission(lead, request, std::move(runs)).carry_out(connection);
}

void settle_submission(const JobFolder& lead) {
  // A job that is slow to show in the queue may be submitted again. Only one of the two gets the folder.
  constexpr Seconds kTimeToShow = 5s;
  for (Ticket ticket; (ticket = lead.ticket()).attempt > 0 && ticket.number.empty() && path_exists(lead.companions());
       pause(500ms)) {
    const std::optional<Queue> queue = ask_for_queue(ticket.written_at + kTimeToShow);
    std::string number = number_from_node(lead);
    for (const QueueRow& row : queue ? queue->rows : std::vector<QueueRow>()) {
      if (number.empty() && row.name == ticket.name) number = row.id.substr(0, row.id.find('_'));
    }
    if (!number.empty()) return record_number(lead, number);
    if (queue && lead.ticket().written_at == ticket.written_at) remove_tree(lead.ticket_file());
  }
}

}  // namespace rrun::agent::slurm
