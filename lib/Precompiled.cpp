// Empty: CMake needs a source file to attach the precompiled header to.
