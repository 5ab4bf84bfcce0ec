#pragma once

#include <set>

#include "common/api/json.h"
#include "data/storage/storage.h"

// What earlier jobs have written, as their reports list it.
namespace rankrun::folders {

struct ListedFile {
  std::string uri;
  uint64_t size = 0;
  std::string checksum;
};

// Visits each entry of a report's items, and returns the rest. A million entries would not fit in
// memory as a tree. Throws nlohmann's exception for a text that is not JSON.
Json parse_report(std::string_view text, const std::function<void(const Json& item)>& visit);

// The outputs of a report without items, or of one item.
std::vector<ListedFile> outputs_in(const Json& holder);

// The files that earlier jobs have left in output folders, and that this one has not replaced.
class StaleFiles {
 public:
  // Reads what the report lists, and what a job that was stopped while publishing has noted beside
  // it. What is not a report lists nothing.
  explicit StaleFiles(const storage::Uri& report);

  // Notes them beside the report, which is about to go, with the files that are about to come.
  void note(const std::vector<ListedFile>& coming, const storage::Writer& writer) const;

  // Chooses those in the folders that are not `current`, and that still hold what rankrun wrote.
  void choose(const std::set<std::string>& folders, const std::vector<ListedFile>& current);

  // Removes the chosen, unless they have changed since, with the folders that this leaves empty.
  void remove() const;

  // Forgets all but those that lie in other folders. A later job may write those.
  void keep_unchosen() { listed_ = std::move(elsewhere_); }
  bool empty() const { return listed_.empty(); }

  // Once the new report lists what is there.
  void remove_note() const;

  static constexpr const char* kNoteEnding = ".files";

 private:
  struct Chosen {
    storage::Uri uri;
    size_t folder_length = 0;
    uint64_t size = 0;
    std::string checksum;
    std::string version;  // Empty if it is to stay.
  };

  storage::Uri note_;
  std::vector<ListedFile> listed_;
  std::vector<ListedFile> elsewhere_;
  std::vector<Chosen> chosen_;
};

}  // namespace rankrun::folders
