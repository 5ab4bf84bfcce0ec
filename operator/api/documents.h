#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rankrun {

// The text of one YAML document: valid UTF-8, each line ending in "\n".
struct Document {
  std::string text;
  int first_line = 1;  // In its file.
};

// Decodes and cuts a file as kubectl does: UTF-8, or UTF-16 after a byte-order mark, holding YAML
// documents between "---" lines or JSON objects one after another. Throws InvalidSpec.
std::vector<Document> split_documents(std::string_view bytes);

}  // namespace rankrun
