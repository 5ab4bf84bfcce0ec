#include <algorithm>
#include <filesystem>

#include "cli/console/table.h"
#include "cli/kubectl/commands.h"
#include "cli/kubectl/outputs.h"
#include "cli/kubectl/remote_job.h"
#include "common/api/uri_syntax.h"
#include "common/base/text.h"

namespace rankrun::kubectl {
namespace {

namespace fs = std::filesystem;

// The deepest folder that holds all of them, with its slash.
std::string common_folder(const std::vector<Output>& outputs) {
  std::string_view common = outputs.front().uri;
  for (const Output& output : outputs) {
    common = {common.begin(), std::ranges::mismatch(common, output.uri).in1};
  }
  return std::string(common.substr(0, common.rfind('/') + 1));
}

// A report is anyone's file, so no name in it may lead out of the folder.
void place_in(const fs::path& folder, std::vector<Output>& outputs) {
  if (outputs.empty()) return;
  const size_t skipped = common_folder(outputs).size();
  for (Output& output : outputs) {
    const fs::path below = fs::path(output.uri.substr(skipped)).relative_path();
    if (std::ranges::contains(below, fs::path(".."))) {
      throw Error(Reason::BadInput, "the report names an output with \"..\" in it: {:?}",
                  output.uri);
    }
    output.path = (folder / below).lexically_normal();
  }
}

ReportFile report_of(const RemoteJob& job) {
  const Status& status = job.status();
  const std::string& name = job.job().name;
  if (status.report.empty()) {
    throw Error(Reason::BadInput, "the job {} has written no report: {}", name,
                !is_terminal(status.phase)      ? "it has not ended"
                : status.phase == Phase::Failed ? describe(status.failure.value_or(Failure{}))
                                                : "it has no outputs on S3 or a volume");
  }
  if (split_uri(status.report).scheme == Scheme::File && !fs::exists(status.report)) {
    throw Error(Reason::BadInput,
                "the report {} is on a volume that this machine does not mount there",
                status.report);
  }
  ReportFile report = read_report(status.report);
  if (report.job_uid != job.job().uid) {
    throw Error(Reason::BadInput,
                "another job has replaced the outputs of {}; --report {} gets those", name,
                status.report);
  }
  return report;
}

}  // namespace

int fetch_command(const Context& context, const FetchOptions& options) {
  const auto failure = options.report.empty() ? std::nullopt : later_failure(options.report);
  if (failure) say("{}\nAny outputs there are those of an earlier job.", *failure);
  ReportFile report = options.report.empty()
                          ? report_of(RemoteJob::named(find_target(context.cluster), options.job))
                          : read_report(options.report);
  place_in(options.folder, report.outputs);
  download(report.outputs, context.interruption);

  Json files = Json::array();
  console::Table table{{"FILE", "SIZE", "CRC64NVME"}};
  for (const auto& [uri, size, checksum, path] : report.outputs) {
    files.push_back({{"uri", uri}, {"path", path}, {"size", size}, {"checksum", checksum}});
    table.push_back({path, console::in_bytes(size), checksum});
  }
  Json answer = {{"files", files}};
  if (failure) answer["laterFailure"] = *failure;
  context.prints_json ? console::print_json(answer) : console::print(table);
  return console::kSucceeded;
}

}  // namespace rankrun::kubectl
