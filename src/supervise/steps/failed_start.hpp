#pragma once

#include "supervise/session/connection.hpp"

// What becomes of a start-up that does not get as far as the job.
namespace rrun {

// So that the next `acquire` gets a fresh one.
void give_up_instance(Session& session);

// An instance that has given up waiting for this computer is no fault of the job's, so the attempt does not count.
bool may_start_over(Session& session);
void start_over(Session& session, Connection& connection);

// Whatever the start-up has then stumbled over is no fault of the job's.
bool may_replace_taken_machine(Session& session);

// Records why the job will not start; or, if it was only this computer that took too long, has it begin anew.
void end_startup(Session& session, Connection& connection, Interrupted::Reason reason);

}  // namespace rrun
