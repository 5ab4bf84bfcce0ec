#include "data/folders/nesting.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "common/api/uri_syntax.h"
#include "common/api/uris.h"
#include "common/base/error.h"

namespace rankrun::folders {
namespace {

class NestingCheck {
 public:
  NestingCheck(const Job& job, const std::string& base_folder)
      : job_(job), base_folder_(base_folder) {}

  void run() {
    const Spec& spec = job_.spec;
    const Places outputs = folders_among(spec.outputs);
    const Places inputs = folders_among(spec.inputs);

    std::vector<std::string> writes = spec.outputs;
    for (const Result& result : spec.results) writes.push_back(result.uri);
    visit(writes, [&](const std::string& place) {
      refuse_within(inputs, place + '/', "is written, but lies in the input folder");
      refuse_within(outputs, place, "is an output of its own, but lies in the output folder");
    });
    if (outputs.empty()) return;

    std::vector<std::string> reads = spec.inputs;
    reads.insert(reads.end(), {spec.module, spec.requirements_uri});
    for (const ExtraFile& file : spec.files) reads.push_back(file.uri);
    for (const Argument& argument : spec.arguments) reads.push_back(argument.uri);
    visit(reads, [&](const std::string& place) {
      refuse_within(outputs, place + '/', "is read, but lies in the output folder");
    });
  }

 private:
  using Places = std::unordered_set<std::string>;  // Without links or a last slash.

  void visit(const std::vector<std::string>& uris, const auto& visit_place) {
    const std::optional<Items>& items = job_.spec.items;
    for (const std::string& text : uris) {
      if (text.empty() || split_uri(text).scheme == Scheme::Http) continue;
      const UriTemplate uri(text);
      const int ranks = uri.has_rank() ? group_size(job_.spec) : 1;
      for (int item = 0; item < (uri.has_item() ? items->count : 1); ++item) {
        const std::string name = uri.has_item() ? item_name(*items, item) : "";
        for (int rank = 0; rank < ranks; ++rank) {
          const storage::Uri located(uri.expand(job_.name, rank, name), base_folder_);
          std::string place = located.local_path() ? links_.follow(located.text()) : located.text();
          if (place.ends_with('/')) place.pop_back();
          visit_place(place);
        }
      }
    }
  }

  Places folders_among(std::vector<std::string> uris) {
    std::erase_if(uris, [](const std::string& uri) { return !is_folder(uri); });
    Places places;
    visit(uris, [&](const std::string& place) { places.insert(place); });
    return places;
  }

  static void refuse_within(const Places& folders, std::string_view place, std::string_view fault) {
    for (size_t end = place.find('/'); end != place.npos; end = place.find('/', end + 1)) {
      if (!folders.contains(std::string(place.substr(0, end)))) continue;
      if (place.ends_with('/')) place.remove_suffix(1);
      throw Error(Reason::InvalidSpec, "{} {} {}/", place, fault, place.substr(0, end));
    }
  }

  const Job& job_;
  const std::string& base_folder_;
  storage::Links links_;
};

}  // namespace

void check_nesting(const Job& job, const std::string& base_folder) {
  if (has_folder_outputs(job.spec) || std::ranges::any_of(job.spec.inputs, is_folder)) {
    NestingCheck(job, base_folder).run();
  }
}

void check_place(const storage::Uri& folder, const std::string& name, storage::Links& links) {
  if (!folder.local_path()) return;
  const std::string meant = std::filesystem::path(links.follow(folder.text())) / name;
  if (const std::string place = links.follow(meant); place != meant) {
    throw Error(Reason::BadInput, "cannot write {}{}: a symbolic link there leads to {}; remove it",
                folder.text(), name, place);
  }
  std::error_code error;
  if (std::filesystem::is_directory(meant, error) || error == std::errc::not_a_directory) {
    throw Error(Reason::BadInput, "cannot write {}{}: {} is in its way; remove that", folder.text(),
                name, error ? "a file that has the name of its folder" : "a folder of that name");
  }
}

}  // namespace rankrun::folders
