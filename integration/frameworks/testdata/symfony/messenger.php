<?php
// Runs a Symfony Messenger worker with delays, retries and a failure transport. Usage: messenger.php HOST:PORT

require 'Symfony/Component/Messenger/autoload.php';
require 'Symfony/Component/EventDispatcher/autoload.php';
require 'Psr/Container/autoload.php';

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Redis\Transport\RedisTransportFactory;
use Symfony\Component\Messenger\EventListener\{SendFailedMessageForRetryListener, SendFailedMessageToFailureTransportListener, StopWorkerOnMessageLimitListener};
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Stamp\DelayStamp;
use Symfony\Component\Messenger\Transport\Serialization\PhpSerializer;
use Symfony\Component\Messenger\{Envelope, MessageBus, Worker};

final class Job
{
    public function __construct(public string $name, public int $failures = 0) {}
}

/** Gives the same service for every transport. */
final class Always implements ContainerInterface
{
    public function __construct(private object $service) {}
    public function get(string $id): object { return $this->service; }
    public function has(string $id): bool { return true; }
}

function expect(mixed $got, mixed $want): void
{
    if ($got !== $want) {
        throw new LogicException('got '.json_encode($got).', want '.json_encode($want));
    }
}

function transport(string $path)
{
    return (new RedisTransportFactory())->createTransport("redis://{$GLOBALS['argv'][1]}/$path", ['delete_after_ack' => true], new PhpSerializer());
}

$jobs = transport('jobs');
$failed = transport('failed');
$attempts = [];
$handler = function (Job $job) use (&$attempts) {
    $attempts[$job->name] = ($attempts[$job->name] ?? 0) + 1;
    if ($attempts[$job->name] <= $job->failures) {
        throw new RuntimeException('try again');
    }
};

// A worker takes a job and dies. Its successor of the same name starts with that job.
$jobs->send(new Envelope(new Job('abandoned')));
expect(transport('jobs')->get()[0]->getMessage()->name, 'abandoned');

$jobs->send(new Envelope(new Job('tomorrow'), [new DelayStamp(86_400_000)]));
$jobs->send(new Envelope(new Job('soon'), [new DelayStamp(100)]));
$jobs->send(new Envelope(new Job('flaky', 1)));
$jobs->send(new Envelope(new Job('hopeless', PHP_INT_MAX)));

$events = new EventDispatcher();
$events->addSubscriber(new SendFailedMessageForRetryListener(new Always($jobs), new Always(new MultiplierRetryStrategy(2, 20, 2))));
$events->addSubscriber(new SendFailedMessageToFailureTransportListener(new Always($failed)));
$events->addSubscriber(new StopWorkerOnMessageLimitListener(7));
$bus = new MessageBus([new HandleMessageMiddleware(new HandlersLocator([Job::class => [$handler]]))]);
(new Worker(['jobs' => $jobs], $bus, $events))->run(['sleep' => 5000]);

ksort($attempts);
expect($attempts, ['abandoned' => 1, 'flaky' => 2, 'hopeless' => 3, 'soon' => 1]);
expect($jobs->get(), []);
expect($failed->get()[0]->getMessage()->name, 'hopeless');

$redis = new Redis();
[$host, $port] = explode(':', $argv[1]);
$redis->connect($host, (int) $port);
expect([$redis->xLen('jobs'), $redis->zCard('jobs__queue')], [0, 1]);
echo "ok\n";
