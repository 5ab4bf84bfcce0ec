#include "cli/kubectl/outputs.h"

#include <nlohmann/json.hpp>

#include "common/api/status.h"
#include "common/api/uris.h"
#include "common/base/crypto.h"
#include "data/folders/nesting.h"
#include "data/folders/reports.h"
#include "data/storage/copy.h"
#include "data/storage/network.h"
#include "operator/kube/object.h"

namespace rankrun::kubectl {
namespace {

constexpr uint64_t kMaxReportBytes = uint64_t{2} << 30;

void add_outputs(const kube::Json& holder, std::vector<Output>& outputs) {
  for (auto& [uri, size, checksum] : folders::outputs_in(holder)) {
    outputs.push_back({std::move(uri), size, std::move(checksum)});
  }
}

void parse_report(ReportFile& report, console::ItemResults* items) try {
  const kube::Json json = folders::parse_report(report.text, [&](const kube::Json& item) {
    add_outputs(item, report.outputs);
    if (items != nullptr) console::add_item_result(item, *items);
  });
  if (json.at("formatVersion") != kReportFormat) {
    throw Error(Reason::BadInput, "its formatVersion is not {}; use a later plugin", kReportFormat);
  }
  report.job_uid = json.at("job").at("uid");
  add_outputs(json, report.outputs);
} catch (const kube::Json::exception&) {
  throw Error(Reason::BadInput, "it is not the report of a RankJob");
}

}  // namespace

void heed(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(Reason::Interrupted, "interrupted");
}

ReportFile read_report(const std::string& uri, console::ItemResults* items) {
  const auto source = storage::open(storage::from_here(uri));
  ReportFile report;
  try {
    if (source->size() > kMaxReportBytes) {
      throw Error(Reason::BadInput, "a report has at most {} GiB", kMaxReportBytes >> 30);
    }
    report.text.resize(source->size());
    source->read(0, std::as_writable_bytes(std::span(report.text)));
    parse_report(report, items);
  } catch (const Error& error) {
    throw error.within(storage::from_here(uri).redacted());
  }
  return report;
}

std::optional<std::string> later_failure(const std::string& report) {
  const storage::Uri uri = storage::from_here(report + kFailureRecordEnding);
  if (storage::version_of(uri).value_or("").empty()) return std::nullopt;
  const auto source = storage::open(uri);
  std::string text(std::min(source->size(), kMaxReportBytes), '\0');
  source->read(0, std::as_writable_bytes(std::span(text)));
  try {
    const kube::Json record = kube::Json::parse(text);
    return fmt::format("the job {} failed at {}, as {} tells: {}",
                       kube::text(record, {"job", "name"}), kube::text(record, {"time"}),
                       uri.redacted(), describe(record.at("failure").get<Failure>()));
  } catch (const kube::Json::exception&) {
    throw Error(Reason::BadInput, "{} is not the record of a failure", uri.redacted());
  }
}

void download(const std::vector<Output>& outputs, const std::stop_token& stop) {
  const storage::Writer writer{random_hex(16)};
  std::vector<storage::Copy> copies(outputs.size());
  storage::for_each_file(outputs, [&](size_t i) {
    const Output& output = outputs[i];
    copies[i] = storage::stage_copy(storage::from_here(output.uri), storage::from_here(output.path),
                                    writer, [&] { heed(stop); });
    if (output.checksum.empty()) return;
    if (copies[i].size != output.size || copies[i].checksum != output.checksum) {
      throw Error(Reason::BadInput,
                  "{} is not what the job wrote: it has {} bytes and the checksum {}, and the "
                  "report says {} and {}",
                  output.uri, copies[i].size, copies[i].checksum, output.size, output.checksum);
    }
  });
  storage::in_parallel(copies.size(), [&](size_t i) { copies[i].staged->publish(); });
}

void download_into_folders(const std::vector<Output>& outputs, const std::set<std::string>& folders,
                           const std::optional<std::string>& old_report,
                           const std::stop_token& stop) {
  std::set<std::string> renewed;
  std::vector<folders::ListedFile> current;
  storage::Links links;
  for (const Output& output : outputs) {
    const auto after = folders.upper_bound(output.path);
    if (after == folders.begin() || !output.path.starts_with(*std::prev(after))) continue;
    const std::string& folder = *renewed.insert(*std::prev(after)).first;
    folders::check_place({folder, "/"}, output.path.substr(folder.size()), links);
    current.push_back({output.path});
  }
  std::optional<folders::StaleFiles> stale;
  if (old_report && !renewed.empty())
    stale.emplace(storage::Uri(*old_report, "/")).choose(renewed, current);
  download(outputs, stop);
  if (stale) stale->remove();
}

void save(const std::string& path, std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  storage::stage(storage::from_here(path), {&bytes, 1}, {random_hex(16)})->publish();
}

}  // namespace rankrun::kubectl
