#include "worker/output/item_record.h"

#include <algorithm>
#include <bit>
#include <ranges>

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
  storage::in_parallel(kFiles, [&](size_t file) { fence(files_[file]); });
  if (const auto report = locate_report(setup)) fence(*report);
}

std::vector<storage::Uri> ItemRecord::files_beside(const std::string& report) {
  std::vector<storage::Uri> files;
  files.reserve(kFiles);
  for (int file = 0; file < kFiles; ++file) {
    files.emplace_back(fmt::format("{}.items-{}", report, file), "/");
  }
  return files;
}

void ItemRecord::read(const std::function<void(std::string_view)>& take) const {
  for (int file = 0; file < kFiles && writer_.attempt > 1; ++file) {
    const storage::Uri& uri = files_[file];
    if (!storage::version_of(uri)) continue;
    const auto source = storage::open(uri);
    std::string text(source->size(), '\0');
    source->read(0, std::as_writable_bytes(std::span(text)));
    if (!text.starts_with(first_line_of(setup_.job, claim_.term())) &&
        !text.starts_with(first_line_of(setup_.job, ""))) {
      continue;
    }
    for (const auto line :
         std::string_view(text).substr(text.find('\n')) | std::views::split('\n')) {
      if (!line.empty()) take(std::string_view(line));
    }
  }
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
  storage::in_parallel(kFiles, [this](size_t file) {
    const storage::Uri& uri = files_[file];
    if (const auto version = storage::version_of(uri)) storage::remove(uri, *version);
  });
}

}  // namespace rankrun::worker::output
