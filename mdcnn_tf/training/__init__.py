"""Everything that trains a model: `fit`, the recipes, augmentation and domain adaptation."""
