#pragma once

#include <set>

#include "common/api/uris.h"
#include "data/folders/patterns.h"
#include "data/storage/storage.h"

// Which files a folder or a glob stands for. Each list is sorted by name, and each name is a plain
// relative path. Any other name is a BadInput, and so is a list with no file.
namespace rankrun::folders {

// Tells what a job writes, for any of its ranks and items, and what rankrun keeps beside that.
class OwnOutputs {
 public:
  OwnOutputs() = default;
  // Until a glob is listed, an item is a match that exists; with `any_match`, one that could.
  OwnOutputs(const Job& job, const std::string& base_folder, bool any_match = false);

  // The URI has no symbolic link in its folder.
  bool has(std::string_view uri) const;

 private:
  bool is_item(std::string_view name) const;

  std::string job_name_;
  std::vector<UriTemplate> outputs_;
  std::string report_;
  std::optional<Pattern> glob_;
  std::optional<storage::Uri> glob_folder_;  // Where a match must exist.
  std::set<std::string, std::less<>> names_;
};

// Throws BadInput unless a file of this name can be stored anywhere, and named in a report.
void check_name(const storage::Uri& folder, const std::string& name);

std::vector<storage::Entry> list_files(const storage::Uri& folder);

// Without the job's outputs, .git, and what any .gitignore in the folder leaves out. So do those
// above it in its Git repository, unless they leave out the folder itself.
std::vector<storage::Entry> list_code(const storage::Uri& folder, const OwnOutputs& own);

// Gives a job with a glob its items: the matches, other than its own outputs.
void list_items(Job& job, const std::string& base_folder);

// The place of a folder of spec.files within the working folder.
std::string path_of_folder(const ExtraFile& file, std::string_view uri);

}  // namespace rankrun::folders
