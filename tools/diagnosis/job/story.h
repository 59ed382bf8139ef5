// What happened to the job's processes, in order.
#pragma once

#include "tools/diagnosis/job/job.h"
#include "tools/diagnosis/job/judge.h"

namespace gpushim {

// Empty unless the failure involves several.
std::vector<Happening> tell_story(const Job& job, const Judgement& judgement);

}  // namespace gpushim
