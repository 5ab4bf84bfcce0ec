#include "cli/console/transcript.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "common/base/text.h"

namespace rankrun::console {
namespace {

constexpr size_t kMostCauses = 1024;
constexpr size_t kMaxTracebackBytes = 64 << 10;

// Takes the word and the number after it off the text.
std::optional<int> take_number(std::string_view& text, std::string_view word) {
  if (!text.starts_with(word)) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin() + word.size(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  text = {end, text.end()};
  return number;
}

// PyTorch puts "[rank2]: " before each line of a traceback.
std::string_view without_torchs_label(std::string_view text) {
  std::string_view rest = text;
  if (!take_number(rest, "[rank") || !rest.starts_with("]:")) return text;
  return rest.substr(std::min<size_t>(3, rest.size()));
}

// Each pod has its own copy of a file.
std::string_view without_folder(std::string_view text) {
  return text.starts_with("  File \"") ? text.substr(text.rfind('/') + 1) : text;
}

bool joins_tracebacks(std::string_view text) {
  return text.empty() || text.starts_with("During handling of the above exception") ||
         text.starts_with("The above exception was the direct cause");
}

void show(std::string_view text) { std::ignore = write_all(STDERR_FILENO, text); }

}  // namespace

std::optional<RankLabel> rank_label(std::string_view line, int group_size) {
  std::string_view rest = line;
  const std::optional<int> group = take_number(rest, "[group ");
  const std::optional<int> rank = take_number(rest, group ? ", rank " : "[rank ");
  if (!rank || !rest.starts_with("] ")) return std::nullopt;
  return RankLabel{(group.value_or(0) * group_size) + *rank,
                   std::string(line.substr(0, line.size() - rest.size() + 2))};
}

void Transcript::add(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  const std::string whole = std::string(line) + '\n';
  const std::optional<RankLabel> label = rank_label(line, group_size_);
  if (!label) return show(whole);

  Source& source = sources_[label->rank];
  const std::string_view text = without_torchs_label(line.substr(label->text.size()));
  if (text == "Traceback (most recent call last):") {
    if (!source.held.empty()) end_traceback(label->rank, source, "");
  } else if (source.held.empty()) {
    source.has_repeated &= joins_tracebacks(text);
    return source.has_repeated ? void() : show(whole);
  }
  const bool is_last = !source.held.empty() && !text.starts_with(' ');
  source.held += whole;
  source.key.append(without_folder(text)) += '\n';
  if (is_last || source.held.size() > kMaxTracebackBytes) end_traceback(label->rank, source, text);
}

// One without an exception was cut short, and is known if a known one begins so.
void Transcript::end_traceback(int rank, Source& source, std::string_view exception) {
  const auto known = causes_.lower_bound(source.key);
  source.has_repeated = known != causes_.end() && known->first.starts_with(source.key);
  if (!source.has_repeated) {
    show(source.held);
    if (causes_.size() < kMostCauses) causes_[source.key] = {std::string(exception), {rank}};
  } else if (!exception.empty()) {
    known->second.ranks.insert(rank);
  }
  source.held.clear();
  source.key.clear();
}

void Transcript::finish(const std::string& job) {
  const std::scoped_lock lock(mutex_);
  for (auto& [rank, source] : sources_) {
    if (!source.held.empty()) end_traceback(rank, source, "");
  }
  for (const auto& [exception, ranks] : causes_ | std::views::values) {
    if (ranks.size() < 2) continue;
    say("{}: {} had the same {}", job, name_ranks({ranks.begin(), ranks.end()}),
        printable(exception.substr(0, exception.find(':')), 100));
  }
}

Status Transcript::abridged(Status status) {
  const std::scoped_lock lock(mutex_);
  if (!status.failure) return status;
  std::string& message = status.failure->message;
  for (const auto& [exception, ranks] : causes_ | std::views::values) {
    const size_t first_end = message.find('\n');
    const size_t place = message.rfind('\n' + exception);
    if (exception.empty() || place == std::string::npos) continue;
    const bool is_in_headline = message.find(exception) < first_end;
    message.erase(first_end, place - first_end + (is_in_headline ? exception.size() + 1 : 0));
  }
  return status;
}

}  // namespace rankrun::console
