#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/console/command.h"
#include "cli/console/job_flags.h"
#include "common/api/job.h"

namespace rankrun::cli {

// The flags of `mpirun -n N python run_rank.py`, with which IREE runs its tests of collectives.
// It shares the function, the ranks, the inputs and the outputs with a job's flags.
struct RunRankFlags {
  std::string driver = "local-task";
  std::string module_filepath;
};

// The commands of `rankrun`. Each returns the program's exit code.

struct RunOptions {
  bool print_json = false;
  std::string junit_path;
};

// Runs the manifest's jobs one after another, until one fails. The path "-" is standard input.
int run_command(const std::string& manifest_path, const RunOptions& options);

int run_command(const console::JobFlags& flags, const RunRankFlags& run_rank,
                const RunOptions& options);

// For rankrun.local(), whose process is `parent`. It prints the final status.
struct ClientFlags {
  int ranks = 1;
  std::string device;
  int parent = 0;
  int socket = -1;
};
int client_command(const ClientFlags& flags);

int validate_command(const std::string& manifest_path);
int plan_command(const std::string& manifest_path);

// For the init container that brings the worker to a user's image. The worker's image has no cp.
int copy_worker_command(const std::string& destination);

// For a supervisor that records its job's failure.
int put_command(const std::string& file, const std::string& uri);

// For the installer of requirements. A failure is printed as its reason and its message.
int get_command(const std::string& uri, const std::string& file);

// Becomes the Python program that compiles, in the interpreter that a job would get.
int compile_command(std::vector<std::string> arguments);

// Prints the job's mesh, and each rank's slice of each tensor. It reads only the files' headers;
// relative paths start at the working folder. Returns false, having said why, if one is unusable.
bool print_plan(const Job& job);

}  // namespace rankrun::cli
