"""Fast boosted trees and certified linear models for scikit-learn."""
