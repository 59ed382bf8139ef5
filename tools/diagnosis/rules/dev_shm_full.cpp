#include "tools/diagnosis/rules/rule.h"

namespace gpushim::rules {

const Rule kRule([](const Case& facts) -> Proposal {
  if (!facts.symptom.gave_up() || !facts.exceptions.is_about(Topic::kSharedMemoryFull)) return {};
  Verdict verdict(Cause::kDevShmFull, kLikely,
                  "There was no room in /dev/shm, through which the job's processes share memory.");
  verdict.because("The framework said: {}", facts.exceptions.most_telling().headline());
  verdict.advise(
      "Enlarge /dev/shm, which in a container is 64 MiB by default: `docker run --shm-size=8g`, or "
      "in Kubernetes mount an emptyDir with `medium: Memory` there.");
  verdict.suggest("See its size, where the job runs:", "df -h /dev/shm");
  return verdict;
});

}  // namespace gpushim::rules
