#include "worker/output/item_record.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "data/storage/copy.h"
#include "data/storage/network.h"
#include "worker/output/report.h"

namespace rankrun::worker::output {
namespace {

std::string stem_of_record(const Setup& setup) {
  const std::optional<storage::Uri> report = locate_report(setup);
  return report ? report->text() : setup.pod.work_folder + "/report";
}

// A record without a term is good for any.
std::string first_line_of(const Job& job, const std::string& term) {
  const std::string more = term.empty() ? "" : fmt::format(R"(,"term":"{}")", term);
  return fmt::format(R"({{"formatVersion":1,"uid":"{}"{}}})", job.uid, more) + '\n';
}

// If the file is there, and its first line is accepted.
void read_lines(const storage::Uri& uri, const std::function<bool(std::string_view)>& accepts,
                const std::function<void(std::string_view)>& take) {
  if (!storage::version_of(uri)) return;
  const std::string text = storage::read_whole(uri);
  const size_t start = text.find('\n') + 1;
  if (!accepts(std::string_view(text).substr(0, start))) return;
  for (const auto line : std::string_view(text).substr(start) | std::views::split('\n')) {
    if (!line.empty()) take(std::string_view(line));
  }
}

}  // namespace

ItemRecord::ItemRecord(const Setup& setup, storage::Writer writer, Claim& claim)
    : setup_(setup),
      writer_(std::move(writer)),
      claim_(claim),
      files_(files_beside(stem_of_record(setup))) {
  const auto fence = [this](const storage::Uri& uri) {
    storage::discard_earlier(uri, writer_);
    discard_ousted(claim_.lease(), uri);
  };
  storage::in_parallel(files_.size(), [&](size_t file) { fence(files_[file]); });
  if (const auto report = locate_report(setup)) fence(*report);
}

std::vector<storage::Uri> ItemRecord::files_beside(const std::string& report) {
  std::vector<storage::Uri> files;
  files.reserve(kFiles + 1);
  for (int file = 0; file < kFiles; ++file) {
    files.emplace_back(fmt::format("{}.items-{}", report, file), "/");
  }
  files.emplace_back(report + ".items-matches", "/");
  return files;
}

void ItemRecord::read(const std::function<void(std::string_view)>& take) const {
  const auto is_own = [this](std::string_view first) {
    return first == first_line_of(setup_.job, claim_.term()) ||
           first == first_line_of(setup_.job, "");
  };
  for (int file = 0; file < kFiles && writer_.attempt > 1; ++file) {
    read_lines(files_[file], is_own, take);
  }
}

void ItemRecord::read_any(const std::function<void(std::string_view)>& take) const {
  const auto is_record = [](std::string_view first) {
    return first.starts_with(R"({"formatVersion":1,)");
  };
  for (int file = 0; file < kFiles; ++file) read_lines(files_[file], is_record, take);
}

std::vector<std::string> ItemRecord::read_matches(const Setup& setup) {
  std::vector<std::string> names;
  read_lines(
      files_beside(stem_of_record(setup)).back(),
      [&](std::string_view first) { return first == first_line_of(setup.job, ""); },
      [&](std::string_view name) { names.emplace_back(name); });
  return names;
}

void ItemRecord::store_matches() {
  std::string text = first_line_of(setup_.job, "");
  for (const std::string& name : setup_.job.spec.items->names) text.append(name) += '\n';
  write(files_.back(), std::array{std::as_bytes(std::span(text))});
}

size_t ItemRecord::add(std::string_view line) {
  const size_t place = text_.size();
  text_.append(line) += '\n';
  return place;
}

std::string_view ItemRecord::line_at(size_t place) const {
  return std::string_view(text_).substr(place, text_.find('\n', place) - place);
}

void ItemRecord::store() {
  if (text_.empty()) return;
  if (writes_ == 0) claim_.on_failure(ClaimFate::Idle);
  const int file = std::min(std::countr_zero(writes_++) / 4, kFiles - 1);
  const std::string first_line = first_line_of(setup_.job, claim_.term());
  write(files_[file], std::array{std::as_bytes(std::span(first_line)),
                                 std::as_bytes(std::span(text_)).subspan(starts_[file])});
  std::fill_n(starts_.begin(), file, text_.size());
}

void ItemRecord::write(const storage::Uri& uri, storage::Pieces pieces,
                       const std::function<void()>& before_publishing) {
  const auto staged = storage::stage(uri, pieces, writer_);
  before_publishing();
  check_lease(claim_.lease());
  staged->publish();
}

void ItemRecord::remove() const {
  storage::in_parallel(files_.size(), [this](size_t file) {
    const storage::Uri& uri = files_[file];
    if (const auto version = storage::version_of(uri)) storage::remove(uri, *version);
  });
}

}  // namespace rankrun::worker::output
