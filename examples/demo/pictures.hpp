// Reading a photograph, and drawing labelled panels into one PNG.
#pragma once

#include <pleat/pleat.hpp>
#include <string>
#include <vector>

/// Red, green and blue planes, from 0 to 1.
using Picture = pleat::Tensor<float, 3>;

/// Reads a PNG or a JPEG. Grey becomes three equal planes, and what is transparent becomes white.
Picture read_picture(const std::string& path);

struct Panel {
  std::string label;
  Picture picture;
};

/// Draws the panels three to a row, each with the proportions of the first.
void write_panels(const std::string& path, const std::vector<Panel>& panels);
