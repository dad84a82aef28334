#pragma once

/// Marks what a shared build of qref exports. Everything else is hidden.
#define QREF_API __attribute__((visibility("default")))
