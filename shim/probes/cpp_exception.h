// Records a C++ exception, knowing only the ABI that GCC and Clang share.
#pragma once

namespace gpushim::probes {

struct TypeInfo {
  const TypeInfo* const* table;
  const char* name;
  // Only for a class with one base.
  const TypeInfo* base;
};

// It leaves alone all but the frameworks' own kinds of error.
void note_thrown(const void* object, const TypeInfo& type);
void note_terminated(const void* object, const TypeInfo& type);

}  // namespace gpushim::probes
