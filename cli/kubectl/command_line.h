#pragma once

#include <string>

#include <CLI/CLI.hpp>

#include "cli/kubectl/commands.h"

namespace rankrun::kubectl {

// The plugin's commands and flags, and where their values go.
struct CommandLine {
  CommandLine();

  // The words after the program's name. Throws CLI::ParseError.
  void parse(std::vector<std::string> words);

  CLI::App app{"Runs RankJobs on a cluster, and looks into them.", "kubectl rankrun"};
  ClusterFlags cluster;
  std::string output;
  RunOptions run;
  std::string status_job;
  LogsOptions logs;
  FetchOptions fetch;
  SmokeOptions smoke;
};

// Prints the candidates for the last word, and then a directive, as kubectl's completion wants
// them.
void complete(const std::vector<std::string>& words);

}  // namespace rankrun::kubectl
