// Atomic access to plain fields, since the trace's records cannot hold std::atomic. Clang takes
// an enum class only in the builtins that pass values by address.
#pragma once

#include <type_traits>

namespace gpushim {

template <typename T>
T load_relaxed(const T& field) {
  T value;
  __atomic_load(&field, &value, __ATOMIC_RELAXED);
  return value;
}

template <typename T>
T load_acquire(const T& field) {
  T value;
  __atomic_load(&field, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <typename T>
void store_relaxed(T& field, std::type_identity_t<T> value) {
  __atomic_store(&field, &value, __ATOMIC_RELAXED);
}

template <typename T>
void store_release(T& field, std::type_identity_t<T> value) {
  __atomic_store(&field, &value, __ATOMIC_RELEASE);
}

// Returns the new value.
template <typename T>
T atomic_add(T& field, std::type_identity_t<T> amount) {
  return __atomic_add_fetch(&field, amount, __ATOMIC_SEQ_CST);
}

template <typename T>
T atomic_exchange(T& field, std::type_identity_t<T> value) {
  T before;
  __atomic_exchange(&field, &value, &before, __ATOMIC_SEQ_CST);
  return before;
}

template <typename T>
bool compare_exchange(T& field, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return __atomic_compare_exchange(&field, &expected, &value, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST);
}

template <typename T>
void fetch_max(T& field, std::type_identity_t<T> value) {
  for (T seen = load_relaxed(field); seen < value && !compare_exchange(field, seen, value);) {
    seen = load_relaxed(field);
  }
}

}  // namespace gpushim
