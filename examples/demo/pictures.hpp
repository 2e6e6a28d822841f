// Reading a photograph, and drawing labelled panels into one PNG.
#pragma once

#include <pleat/pleat.hpp>
#include <string>
#include <vector>

/// Red, green and blue planes, from 0 to 1.
using Picture = pleat::Tensor<float, 3>;

/// Reads a PNG or a JPEG, and turns it upright. Grey becomes three equal planes, and what is transparent becomes white.
Picture read_picture(const std::string& path);

struct Panel {
  std::string label;
  Picture picture;
};

/// How many pixels of the picture lie along one pixel of its panel, rounded down, and at least 1.
int64_t shrinkage(const Picture& picture);

/// As much of the picture's centre as a panel shows at about full size. Shrinking would average fine detail away.
Picture centre_of(const Picture& picture);

/// Draws the panels three to a row, each with the proportions of the first.
void write_panels(const std::string& path, const std::vector<Panel>& panels);
