// qref: a bit-exact reference interpreter for quantized neural networks. This header gives the whole C++ API.
#pragma once

#include "qref/cases.h"
#include "qref/compare.h"
#include "qref/diff.h"
#include "qref/dump.h"
#include "qref/files.h"
#include "qref/generate.h"
#include "qref/interpreter.h"
#include "qref/model.h"
#include "qref/options.h"
#include "qref/reproducer.h"
#include "qref/rounding.h"
#include "qref/run_cases.h"
#include "qref/status.h"
#include "qref/tensor.h"
#include "qref/tosa_test.h"
