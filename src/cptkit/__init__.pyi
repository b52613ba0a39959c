"""The public names. Type checkers read this file, and `__init__.py` imports each from its line here."""

from cptkit.api import detect as detect
from cptkit.data import signals as signals
from cptkit.data.collections import datasets as datasets
from cptkit.data.collections import scenarios as scenarios
from cptkit.data.dataset import Dataset as Dataset
from cptkit.data.examples import load_example as load_example
from cptkit.data.simulation import simulate as simulate
from cptkit.data.tcpd import load_tcpd as load_tcpd
from cptkit.estimator import ChangeDetector as ChangeDetector
from cptkit.loading import load as load
from cptkit.monitoring.delay import delay as delay
from cptkit.monitoring.monitor import monitor as monitor
from cptkit.reading import read as read
from cptkit.registry import methods as methods
from cptkit.registry import register as register
from cptkit.reporting import report as report
from cptkit.result.layers import geom_changepoints as geom_changepoints
from cptkit.result.layers import geom_segments as geom_segments
from cptkit.result.segmentation import Segmentation as Segmentation
from cptkit.scoring.annotated import metrics_annotated as metrics_annotated
from cptkit.scoring.evaluation import plot_eval as plot_eval
from cptkit.scoring.metrics import metrics as metrics
from cptkit.studies.benchmarking.benchmark import benchmark as benchmark
from cptkit.studies.comparing.batch import batch as batch
from cptkit.studies.comparing.compare import compare as compare
from cptkit.studies.comparing.consensus import consensus as consensus
from cptkit.studies.comparing.crops import crops as crops
from cptkit.studies.planning.design import min_detectable as min_detectable
from cptkit.studies.planning.design import sample_size as sample_size
from cptkit.studies.planning.power import power as power
from cptkit.studies.questions.any_change import change_test as change_test
from cptkit.studies.questions.effect import effect as effect
from cptkit.studies.questions.screen import screen as screen
from cptkit.studies.uncertainty.confint import confint as confint
from cptkit.studies.uncertainty.influence import influence as influence
from cptkit.studies.uncertainty.sensitivity import sensitivity as sensitivity
from cptkit.studies.uncertainty.stability import stability as stability

__version__: str
