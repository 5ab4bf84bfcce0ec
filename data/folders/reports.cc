#include "data/folders/reports.h"

#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "common/api/uri_syntax.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "data/storage/copy.h"

namespace rankrun::folders {
namespace {

void add_listed(const storage::Uri& report, std::vector<ListedFile>& files) try {
  if (storage::version_of(report).value_or("").empty()) return;
  const auto add = [&](const Json& holder) {
    std::ranges::move(outputs_in(holder), std::back_inserter(files));
  };
  const Json rest = parse_report(storage::read_whole(report), add);
  add(rest);
  // A report that has been moved or copied has taken its folder along.
  const auto folder_of = [](const std::string& uri) { return uri.substr(0, uri.rfind('/') + 1); };
  const std::string then = folder_of(rest.value("uri", ""));
  for (ListedFile& file : files) {
    if (then.empty() || !file.uri.starts_with(then)) continue;
    file.uri.replace(0, then.size(), folder_of(report.text()));
  }
} catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): then nothing is removed.
}

// A report is anyone's file, so no name in it may lead out of the folder.
size_t length_of_folder(const std::string& uri, const std::set<std::string>& folders) {
  for (size_t slash = uri.find('/'); slash != uri.npos; slash = uri.find('/', slash + 1)) {
    if (!folders.contains(uri.substr(0, slash + 1))) continue;
    return is_plain_path(uri.substr(slash + 1)) ? slash + 1 : 0;
  }
  return 0;
}

}  // namespace

Json parse_report(std::string_view text, const std::function<void(const Json&)>& visit) {
  return Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& value) {
    const bool is_item =
        depth == 2 && event == Json::parse_event_t::object_end && value.contains("outcome");
    if (is_item) visit(value);
    return !is_item;
  });
}

std::vector<ListedFile> outputs_in(const Json& holder) {
  std::vector<ListedFile> files;
  if (!holder.contains("outputs")) return files;
  for (const Json& output : holder.at("outputs")) {
    if (output.at("checksum").at("algorithm") != storage::kChecksumAlgorithm) {
      throw Error(Reason::BadInput, "its checksums are not {}", storage::kChecksumAlgorithm);
    }
    files.push_back({output.at("uri"), output.at("size"), output.at("checksum").at("value")});
  }
  return files;
}

StaleFiles::StaleFiles(const storage::Uri& report) : note_(report.text() + kNoteEnding, "/") {
  add_listed(report, listed_);
  add_listed(note_, listed_);
}

void StaleFiles::note(const std::vector<ListedFile>& coming, const storage::Writer& writer) const {
  std::string text = R"({"outputs":[)";
  std::unordered_set<std::string> seen;
  for (const std::vector<ListedFile>* files : {&listed_, &coming}) {
    for (const auto& [uri, size, checksum] : *files) {
      if (!seen.insert(checksum + uri).second) continue;
      const Json sum = {{"algorithm", storage::kChecksumAlgorithm}, {"value", checksum}};
      text += (seen.size() > 1 ? ",\n" : "\n") +
              json_text(Json{{"uri", uri}, {"size", size}, {"checksum", sum}});
    }
  }
  if (seen.empty()) return;
  text += "]}\n";
  const auto bytes = std::as_bytes(std::span(text));
  storage::discard_earlier(note_, writer);
  storage::stage(note_, {&bytes, 1}, writer)->publish();
}

void StaleFiles::choose(const std::set<std::string>& folders,
                        const std::vector<ListedFile>& current) {
  std::unordered_set<std::string_view> kept;
  for (const ListedFile& file : current) kept.insert(file.uri);
  for (const auto& [uri, size, checksum] : listed_) {
    if (kept.contains(uri)) continue;
    if (const size_t folder_length = length_of_folder(uri, folders)) {
      chosen_.push_back({{uri, "/"}, folder_length, size, checksum});
    } else {
      elsewhere_.push_back({uri, size, checksum});
    }
  }
  storage::for_each_file(chosen_, [this](size_t index) {
    Chosen& file = chosen_[index];
    // rankrun writes no link and no folder, so one that stands in a file's place is the user's.
    if (const auto path = file.uri.local_path()) {
      namespace fs = std::filesystem;
      std::error_code missing;
      const fs::path folder = fs::canonical(path->substr(0, file.folder_length), missing);
      if (fs::canonical(*path, missing) != folder / path->substr(file.folder_length)) return;
      if (!fs::is_regular_file(*path, missing)) return;
    }
    const std::string version = storage::version_of(file.uri).value_or("");
    if (!version.empty() && storage::checksum(file.uri) == file.checksum) file.version = version;
  });
}

void StaleFiles::remove() const {
  const auto count =
      std::ranges::count_if(chosen_, [](const Chosen& file) { return !file.version.empty(); });
  if (count > 0)
    say("removing {} that the last job wrote, and this one has not", counted(count, "file"));
  storage::for_each_file(chosen_, [this](size_t index) {
    const Chosen& file = chosen_[index];
    if (!file.version.empty()) storage::remove(file.uri, file.version);
  });
  for (const Chosen& file : chosen_) {
    std::string path = file.version.empty() ? "" : file.uri.local_path().value_or("");
    while (path.contains('/') && path.rfind('/') >= file.folder_length) {
      path.resize(path.rfind('/'));
      ::rmdir(path.c_str());
    }
  }
}

void StaleFiles::remove_note() const {
  const std::string version = storage::version_of(note_).value_or("");
  if (!version.empty()) storage::remove(note_, version);
}

}  // namespace rankrun::folders
