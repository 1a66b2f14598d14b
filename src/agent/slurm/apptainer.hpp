#pragma once

#include "agent/state/run_folder.hpp"
#include "wire/messages.hpp"

// Containers for a plain user. An image is turned into one file on the login node, which all jobs share.

namespace rrun::agent::slurm {

fs::path require_apptainer();

wire::PullState fetch_image(const RunFolder& folder, const wire::Pull& request, const CancelCheck& cancel_check);

// Up to the words that are to run inside, where `local` is laid out as under Docker.
Words container_command(const std::string& apptainer, const RunFolder& shared, const RunFolder& local,
                        const wire::Start& start);

// From the script that Apptainer has made of an image's ENTRYPOINT and CMD.
wire::Image image_in_runscript(std::string_view script);

}  // namespace rrun::agent::slurm
