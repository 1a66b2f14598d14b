#pragma once

// The supervisor's part of --notify. A hook that fails gets a warning, and nothing more comes of it.

#include "notice/notice.hpp"
#include "supervise/session/session.hpp"

namespace rrun {

// What the run's machine is to post by itself. Of several machines that work together, only the first does.
wire::Notify notify_order(Session& session);

// For a machine that went without notice, and so could not tell.
void notify_of_loss(Session& session, const std::string& how);

Notice notice_of_end(Ledger& ledger, const std::string& run_id);
void post_all(const Words& urls, const Notice& notice, const RunFiles& files);

// Once for a run, a sweep or a pipeline, when all of it is released.
void notify_of_end(Ledger& ledger, const std::string& run_id, const Words& urls);

}  // namespace rrun
