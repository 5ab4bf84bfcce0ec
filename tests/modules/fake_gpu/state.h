#pragma once

// Stand-ins for NVIDIA's libraries, which inject faults and prove nothing about a GPU.
//
// FAKE_GPUS is the number of cards, and FAKE_SLICES that of MIG slices in each. In the folder
// FAKE_GPU_FAULTS, a file named after a card's number or after a node says what is wrong there:
// "unbindable", "ecc" or "lost".

#include <cstdlib>
#include <fstream>
#include <string>

inline int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoi(text);
}

inline std::string fault_of(int card) {
  const char* folder = std::getenv("FAKE_GPU_FAULTS");
  const char* node = std::getenv("RANKRUN_NODE_NAME");
  std::string fault;
  if (folder == nullptr || node == nullptr) return fault;
  for (const std::string& name : {std::to_string(card), std::string(node)}) {
    std::ifstream(std::string(folder) + '/' + name) >> fault;
  }
  return fault;
}

// Keeps the stream busy for that much longer.
extern "C" __attribute__((visibility("default"))) void fake_work(int seconds);
