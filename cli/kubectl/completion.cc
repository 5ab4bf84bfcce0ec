#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/kubectl/command_line.h"
#include "operator/controller/names.h"

namespace rankrun::kubectl {
namespace {

// Each word, with what the shell may show beside it. None stands for the names of files.
using Candidates = std::optional<std::map<std::string, std::string>>;

Candidates names_on_cluster(ClusterFlags flags, bool of_jobs) {
  Candidates names(std::in_place);
  try {
    flags.request_seconds = 3;
    const Target target = find_target(flags);
    const Json list = target.client.get(of_jobs ? controller::kRankJobs.path(target.name_space)
                                                : "/api/v1/namespaces");
    for (const Json& item : kube::field(list, {"items"})) {
      (*names)[kube::text(item, {"metadata", "name"})] = kube::text(item, {"status", "phase"});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a message would spoil the user's line.
  }
  return names;
}

Candidates values_of(const CLI::Option& option, const ClusterFlags& flags) {
  if (option.check_lname("namespace")) return names_on_cluster(flags, /*of_jobs=*/false);
  // The help shows a choice as "TEXT:{cpu,cuda}".
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == type.npos) return std::nullopt;
  Candidates values(std::in_place);
  for (const std::string& value :
       CLI::detail::split(type.substr(open + 1, type.size() - open - 2), ',')) {
    (*values)[value];
  }
  return values;
}

Candidates candidates_after(std::vector<std::string> words, const std::string& begun) {
  CommandLine line;
  std::vector<const CLI::App*> apps{&line.app};
  const std::vector<CLI::App*> commands = line.app.get_subcommands({});
  for (const CLI::App* command : commands) {
    if (apps.size() == 1 && std::ranges::contains(words, command->get_name()))
      apps.push_back(command);
  }
  const CLI::Option* open = nullptr;
  for (const CLI::App* app : apps) {
    const bool is_flag = !words.empty() && words.back().starts_with('-');
    const CLI::Option* option = is_flag ? app->get_option_no_throw(words.back()) : nullptr;
    if (option != nullptr && option->get_items_expected_max() > 0) open = option;
  }
  if (open != nullptr) words.pop_back();
  // With a required word missing, the parser would store no flag's value.
  for (CLI::App* command : line.app.get_subcommands([](const CLI::App*) { return true; })) {
    for (CLI::Option* option : command->get_options()) option->required(false);
  }
  try {
    line.parse(words);
  } catch (const CLI::ParseError&) {  // NOLINT(bugprone-empty-catch): the line is not whole yet.
  }
  if (open != nullptr) return values_of(*open, line.cluster);

  Candidates found(std::in_place);
  if (begun.starts_with('-')) {
    for (const CLI::App* app : apps) {
      for (const CLI::Option* option : app->get_options()) {
        for (const std::string& name : option->get_lnames())
          (*found)["--" + name] = option->get_description();
      }
    }
  } else if (apps.size() == 1) {
    for (const CLI::App* command : commands)
      (*found)[command->get_name()] = command->get_description();
  } else if (const CLI::Option* job = apps.back()->get_option_no_throw("job")) {
    if (job->empty()) return names_on_cluster(line.cluster, /*of_jobs=*/true);
  } else if (apps.back()->get_name() == "run") {
    return std::nullopt;
  }
  return found;
}

}  // namespace

void complete(const std::vector<std::string>& words) {
  const std::string begun = words.empty() ? "" : words.back();
  const Candidates found =
      candidates_after({words.begin(), words.end() - (words.empty() ? 0 : 1)}, begun);
  for (const auto& [word, help] : found.value_or(Candidates::value_type())) {
    if (word.starts_with(begun)) fmt::print("{}{}{}\n", word, help.empty() ? "" : "\t", help);
  }
  fmt::print(":{}\n", found ? 4 : 0);  // 4 keeps the shell from offering files.
}

}  // namespace rankrun::kubectl
